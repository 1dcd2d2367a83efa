"""Made-up rows in PostgreSQL tables shaped as Banner's and PeopleSoft's are publicly described.

Each table is a header and its rows. A column is text unless a type follows its name, and a dash is empty.
"""

import shlex

import psycopg

BANNER = {
    "stvterm": """code start_date:date end_date:date
        000000 1900-01-01 1900-01-01
        202010 2019-08-26 2019-12-15
        202620 2026-01-12 2026-05-10
        202710 2026-08-24 2026-12-15
        202720 2027-01-11 2027-05-10
        202810 2027-08-23 2027-12-15
        999999 2999-01-01 2999-05-15""",
    "stvrsts": """code wait_ind withdraw_ind incl_sect_enrl
        RW N N Y
        DD N N N
        WX N Y Y
        WL Y N N""",
    "stvstst": "code reg_ind\nAS Y\nIS N",
    "stvssts": "code reg_ind\nA Y\nC N",
    "stvcsta": "code active_ind\nA A\nI I",
    "stvdegs": "code award_status_ind\nAW A\nSO -",
    "stvmajr": """code desc valid_major_ind
        0000 Undeclared Y
        CS Computing Y
        MUS Music -
        OLD Telegraphy Y""",
    "spriden": "pidm:int id change_ind\n1 OLD1 I\n" + "\n".join(f"{n} A0{n} -" for n in range(1, 7)),
    "sgbstdn": """pidm:int term_code_eff stst_code levl_code camp_code program_1 exp_grad_date:date \
        term_code_ctlg_1 majr_code_1 majr_code_minr_1 majr_code_1_2 majr_code_2 majr_code_2_2 \
        majr_code_minr_1_2 majr_code_minr_2 majr_code_minr_2_2
        1 202620 AS UG M BS 2029-05-10 202620 0000
        1 202710 AS UG M BS 2029-05-10 202620 CS MUS
        1 202810 IS UG M BS 2029-05-10 202620 OLD
        2 202620 AS UG M BS 2026-05-10 000000 0000
        3 202620 IS UG M BS - - OLD
        4 202620 AS UG M BS - - CS
        5 202010 AS UG M BS - - CS
        6 202810 AS UG M BS - - CS""",
    "shrdgmr": "pidm:int degs_code levl_code term_code_grad\n4 AW UG 202710\n1 SO UG 202710",
    "shrlgpa": """pidm:int levl_code gpa_type_ind hours_earned:numeric gpa_hours:numeric gpa:numeric
        1 UG O 33 30 3.5
        1 UG T 3 0 0""",
    "sgrclsr": "levl_code from_hours:numeric to_hours:numeric clas_code\nUG 0 29.99 FR\nUG 30 59.99 SO",
    "shrgrde": """code levl_code term_code_effective quality_points:numeric passed_ind gpa_ind
        TC UG 000000 2 Y N
        TR UG 000000 0 Y N
        WF UG 000000 0 N Y""",
    "scbcrse": """subj_code crse_numb eff_term title dept_code credit_hr_low:numeric csta_code \
        prereq_chk_method_cde
        CS 101 000000 Punchcards CS 3 A B
        CS 101 202620 Programming CS 3 A B
        CS 101 202810 Prompting CS 4 I B
        CS 201 000000 Structures CS 4 A B
        CS 300 000000 Project CS 3 A C
        CS 400 000000 Thesis CS 3 A B
        MA 101 000000 Calculus MA 3 A B
        MA 102 202810 Proofs MA 3 A B""",
    "scrrtst": """subj_code crse_numb term_code_eff seqno:int connector lparen subj_code_preq crse_numb_preq \
        min_grde concurrency_ind tesc_code test_score rparen
        CS 201 000000 1 - - CS 099
        CS 201 202710 1 - - CS 101 C
        CS 201 202710 2 A ( MA 101 - Y
        CS 201 202710 10 O - - - - - MPT 070 )
        CS 201 202810 1 - - MA 102
        MA 101 000000 1 - - MA 099
        MA 101 202620 1""",
    "scrcorq": "subj_code crse_numb eff_term subj_code_corq crse_numb_corq\nCS 400 000000 CS 300",
    "screqiv": "subj_code crse_numb eff_term subj_code_eqiv crse_numb_eqiv\nCS 101 000000 CIS 100",
    "scrmexc": "subj_code crse_numb eff_term subj_code_mexc crse_numb_mexc\nMA 101 000000 MA 102",
    "scrattr": "subj_code crse_numb eff_term attr_code\nMA 101 000000 QR",
    "scrrmaj": "subj_code crse_numb eff_term major_ind majr_code\nCS 201 000000 I -\nCS 201 000000 - CS",
    "scrrcls": "subj_code crse_numb eff_term class_ind clas_code\nCS 201 000000 E -\nCS 201 000000 - FR",
    "scrrcol": "subj_code crse_numb eff_term coll_code\nMA 102 202810 SC\nMA 101 000000 SC\nMA 101 202620 -",
    "ssbsect": """term_code crn subj_code crse_numb ssts_code schd_code seats_avail:int link_ident \
        gradable_ind credit_hrs:numeric sapr_code
        202620 1 CS 101 A LEC 5
        202710 2 MA 101 A LEC 5
        202720 3 CS 201 A LEC 9 A1 Y
        202720 4 CS 201 A LAB 4 B1 N 0
        202720 5 CS 101 C LEC 9
        202720 6 MA 101 A WEB 7
        202720 7 CS 400 A IND 1 - Y - DP""",
    "ssrxlst": "term_code crn xlst_group\n202720 6 X",
    "ssbxlst": "term_code xlst_group seats_avail:int\n202720 X 0",
    "ssrmeet": """term_code crn start_date:date end_date:date begin_time end_time mon_day tue_day wed_day \
        thu_day fri_day sat_day sun_day
        202720 3 2027-01-11 2027-05-01 0900 0950 M - W
        202720 3 2027-05-08 2027-05-08 1300 1600 - - - - - S""",
    "sirasgn": "term_code crn pidm:int\n202720 3 90",
    "sfrstcr": """pidm:int term_code crn rsts_code error_flag grde_code credit_hr:numeric
        1 202620 1 RW - F 3
        1 202720 3 RW - - 4
        1 202720 6 RW F - 3
        2 202710 2 WX - WF 3
        2 202720 3 WL L - 0
        2 202720 7 DD D - 0""",
    "shrtckn": "pidm:int term_code seq_no:int crn subj_code crse_numb\n1 202620 1 1 CS 101",
    "shrtckg": """pidm:int term_code tckn_seq_no:int seq_no:int grde_code_final credit_hours:numeric
        1 202620 1 1 A 3
        1 202620 1 2 B 3""",
    "shrtrce": """pidm:int term_code_eff subj_code crse_numb grde_code credit_hours:numeric
        1 202620 MA 101 TC 3
        2 000000 ELEC 1XX TR 3""",
    "sortest": "pidm:int tesc_code test_score\n2 MPT 085\n2 LANG high\n77 MPT 090",
}

_CREDIT = (
    "emplid institution articulation_term crse_id crse_grade_off unt_trnsfr:numeric trnsfr_stat earn_credit"
)
_CLASS = "crse_id strm class_section crse_offer_nbr:int session_code"
PEOPLESOFT = {
    "ps_term_tbl": """institution acad_career strm term_begin_dt:date term_end_dt:date
        UNI UGRD 2268 2026-08-24 2026-12-15
        UNI UGRD 2271 2027-01-11 2027-05-10
        UNI GRAD 2271 2027-01-12 2027-05-12
        UNI UGRD 2278 2027-08-23 2027-12-15""",
    "ps_crse_catalog": """crse_id effdt:date eff_status course_title_long descr units_minimum:numeric \
        crse_repeatable equiv_crse_id
        001 1901-01-01 A Programming Prog 3 N 9
        001 2027-08-01 I Prompting Prom 4 N 9
        002 1901-01-01 A Structures Str 4 N
        003 1901-01-01 A - Seminar 1 Y
        004 1901-01-01 I Punchcards Pun 3 N 9""",
    "ps_crse_offer": """crse_id effdt:date crse_offer_nbr:int institution subject catalog_nbr acad_org \
        acad_career rqrmnt_group
        001 1901-01-01 1 UNI CS 101 CS UGRD
        001 2027-08-01 1 UNI AI 101 CS UGRD
        002 1901-01-01 1 UNI CS 201 CS UGRD 10
        003 1901-01-01 1 UNI CS 700 CS GRAD 20
        004 1901-01-01 1 UNI CS 100 CS UGRD""",
    "ps_crse_attributes": "crse_id effdt:date crse_attr crse_attr_value\n001 1901-01-01 GE QR",
    "ps_rq_grp_tbl": """rqrmnt_group effdt:date eff_status rq_connect_type
        10 1901-01-01 A AND
        10 2027-08-01 I AND
        20 1901-01-01 A AND""",
    "ps_rq_grp_detl_tbl": """rqrmnt_group effdt:date rq_grp_line_nbr rq_grp_line_type rq_connect parenthesis \
        condition_code condition_operator condition_data requisite_type crse_id grade_points_min:numeric \
        test_id test_component score:numeric
        10 1901-01-01 0010 CRSE - ( - - - PRE 001 1.67
        10 1901-01-01 0020 COND OR ) TST GE - PRE - 0 AP CS 4
        10 1901-01-01 0030 COND AND - LVL GE 30
        10 1901-01-01 0040 COND - - PL NE MUS
        20 1901-01-01 0010 RQ""",
    "ps_class_tbl": f"""{_CLASS} class_nbr:int institution class_stat class_type ssr_component enrl_stat \
        enrl_cap:int enrl_tot:int consent
        001 2268 A 1 1 11 UNI A E LEC O 30 10 N
        002 2271 A 1 1 12 UNI A E LEC O 30 10 N
        002 2271 L 1 1 13 UNI A N LAB C 30 10 N
        001 2271 A 1 1 14 UNI X E LEC O 30 0 N
        003 2271 A 1 1 15 UNI A E SEM O 5 0 I""",
    "ps_class_mtg_pat": f"""{_CLASS} start_dt:date end_dt:date meeting_time_start:timestamp \
        meeting_time_end:timestamp mon tues wed thurs fri sat sun
        002 2271 A 1 1 2027-01-11 2027-05-01 1900-01-01T13:30 1900-01-01T14:45 N Y N Y N N N""",
    "ps_class_instr": f"{_CLASS} emplid\n002 2271 A 1 1 T1\n002 2271 L 1 1 -",
    "ps_acad_prog": """emplid acad_career stdnt_car_nbr:int effdt:date effseq:int institution acad_prog \
        prog_status campus req_term exp_grad_term
        01 UGRD 0 2026-08-24 1 UNI BS AD MAIN 2268
        01 UGRD 0 2026-08-24 2 UNI BS AC MAIN 2268 2278
        01 UGRD 0 2027-08-23 1 UNI BS DC MAIN 2268
        02 UGRD 0 2026-12-15 1 UNI BS CM MAIN 2268 2268
        02 GRAD 0 2027-01-11 1 UNI MS AC MAIN 2271
        03 UGRD 0 2026-10-01 1 UNI BS LA MAIN 2268""",
    "ps_acad_plan": """emplid acad_career stdnt_car_nbr:int effdt:date effseq:int acad_plan plan_sequence:int
        01 UGRD 0 2026-08-24 1 OLD 10
        01 UGRD 0 2026-08-24 2 MUS 10
        01 UGRD 0 2026-08-24 2 CS 20
        02 UGRD 0 2026-12-15 1 CS 10""",
    "ps_acad_plan_tbl": """institution acad_plan effdt:date eff_status descr acad_plan_type
        UNI CS 1901-01-01 A Computing MAJ
        UNI MUS 1901-01-01 A Music MIN
        UNI OLD 1901-01-01 A Telegraphy MAJ
        UNI OLD 2001-01-01 I Telegraphy MAJ""",
    "ps_stdnt_car_term": """emplid institution acad_career strm acad_level_bot cum_gpa:numeric
        01 UNI UGRD 2268 20 3.1
        01 UNI UGRD 2271 30 3.2
        02 UNI GRAD 2271 GR 0""",
    "ps_stdnt_enrl": """emplid institution strm class_nbr:int stdnt_enrl_status enrl_status_reason \
        crse_grade_off unt_taken:numeric
        01 UNI 2268 11 E ENRL B 3
        01 UNI 2271 12 E ENRL - 4
        02 UNI 2271 15 W FULL - 1
        03 UNI 2268 11 E WDRW - 3
        03 UNI 2271 12 D DROP - 4""",
    "ps_trns_crse_dtl": f"{_CREDIT}\n02 UNI 2268 004 T 3 P Y\n03 UNI 2268 002 T 3 R N",
    "ps_trns_test_dtl": f"{_CREDIT}\n02 UNI 2268 002 T 4 P Y",
    "ps_grade_tbl": """setid grading_scheme effdt:date crse_grade_input grade_points:numeric earn_credit \
        include_in_gpa in_progress_grd
        UNI UG 1901-01-01 T 0 Y N N""",
    "ps_stdnt_test_comp": "emplid test_id test_component score:numeric\n03 AP CS 5\n03 AP ART 3\n99 AP CS 5",
}


def create(url, schema, tables):
    """Banner's columns begin with their table's name. PeopleSoft writes an empty text as one space."""
    with psycopg.connect(url.replace("+psycopg", "")) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        for table, text in tables.items():
            header, *rows = map(shlex.split, text.splitlines())
            is_peoplesoft = table.startswith("ps_")
            prefix = "" if is_peoplesoft else f"{table}_"
            columns = [
                prefix + (name.replace(":", " ") if ":" in name else f"{name} varchar") for name in header
            ]
            blanks = [" " if is_peoplesoft and ":" not in name else None for name in header]
            connection.execute(f"CREATE TABLE {schema}.{table} ({', '.join(columns)})")
            with connection.cursor().copy(f"COPY {schema}.{table} FROM STDIN") as copy:
                for row in rows:
                    cells = row + ["-"] * (len(header) - len(row))
                    copy.write_row(
                        [blank if cell == "-" else cell for cell, blank in zip(cells, blanks, strict=True)]
                    )
