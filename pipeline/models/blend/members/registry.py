"""Every member of the blend."""

from dataclasses import make_dataclass
from typing import Any

from pipeline.models.blend.member import Member
from pipeline.models.blend.members import (
    content,
    degree,
    ease,
    papers,
    popular,
    record,
    requirements,
    ridge,
    transitions,
)

MEMBERS: list[type[Member]] = [
    ease.EaseMember,
    transitions.TransitionsMember,
    papers.WhenMember,
    papers.FkgcfMember,
    popular.PopularMember,
    content.ContentMember,
    ridge.RidgeMember,
    record.RecordMember,
    requirements.RequirementsMember,
    degree.DegreeMember,
]

FittedMembers: Any = make_dataclass(
    "FittedMembers", [(member.name, member | None, None) for member in MEMBERS], frozen=True
)
"""A field for each member, because stored bytes name fields and never classes. A member that the data had
nothing for, or that is younger than a stored model, is None."""
