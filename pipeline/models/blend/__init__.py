"""Candidates from several models, reranked by LightGBM."""
