"""The words that the synthetic titles are made of."""

PROGRAMS = ("Computing", "Life Sciences", "Business", "Humanities", "Engineering", "Social Sciences")
COMPUTING, LIFE_SCIENCES, BUSINESS, HUMANITIES, ENGINEERING, SOCIAL_SCIENCES = range(len(PROGRAMS))
CAREERS = ("undergraduate", "graduate")
UNDERGRADUATE, GRADUATE = range(len(CAREERS))
CAMPUSES = ("Main", "North")
MAIN_CAMPUS = 0
PLACEMENT_TEST = "QUANT"
WRITING_TAG = "Writing intensive"

# Code, name and three topics. Field f belongs to programme f modulo the number of programmes.
FIELDS = (
    ("CS", "Computer Science", "Algorithms", "Operating Systems", "Programming Languages"),
    ("BIO", "Biology", "Genetics", "Cell Biology", "Evolution"),
    ("ECON", "Economics", "Microeconomics", "Macroeconomics", "Trade"),
    ("HIST", "History", "Ancient Empires", "Medieval Europe", "Revolutions"),
    ("MECH", "Mechanical Engineering", "Thermodynamics", "Fluid Mechanics", "Machine Design"),
    ("PSY", "Psychology", "Cognition", "Child Development", "Personality"),
    ("MATH", "Mathematics", "Calculus", "Linear Algebra", "Geometry"),
    ("CHEM", "Chemistry", "Organic Chemistry", "Spectroscopy", "Catalysis"),
    ("FIN", "Finance", "Investments", "Banking", "Corporate Finance"),
    ("LIT", "Literature", "Poetry", "Fiction", "Drama"),
    ("ELEC", "Electrical Engineering", "Circuits", "Signals", "Power Systems"),
    ("SOC", "Sociology", "Inequality", "Migration", "Family Life"),
    ("STAT", "Statistics", "Probability", "Regression", "Survey Sampling"),
    ("ECOL", "Ecology", "Conservation", "Marine Life", "Forests"),
    ("MKT", "Marketing", "Branding", "Consumer Behaviour", "Advertising"),
    ("PHIL", "Philosophy", "Logic", "Metaphysics", "Moral Theory"),
    ("CIV", "Civil Engineering", "Structures", "Soil Mechanics", "Transport"),
    ("POL", "Politics", "Elections", "Diplomacy", "Public Policy"),
    ("INFO", "Information Systems", "Databases", "Networks", "Security"),
    ("NEUR", "Neuroscience", "Neurons", "Perception", "Memory"),
    ("ACC", "Accounting", "Auditing", "Taxation", "Financial Reporting"),
    ("MUS", "Music", "Harmony", "Composition", "Performance"),
    ("AERO", "Aerospace Engineering", "Aerodynamics", "Propulsion", "Orbits"),
    ("ANTH", "Anthropology", "Ethnography", "Archaeology", "Ritual"),
)
LEVELS = ("Foundations of", "Methods in", "Advanced", "Seminar in", "Research in")
THEMES = ("Climate", "Health", "Data", "Cities", "Ethics", "Media", "Energy", "Justice", "Food", "Design")

# Activity a belongs to category a modulo the number of categories.
CATEGORIES = {
    "innovation": ("Robotics Team", "Startup Lab", "Maker Space", "Hackathon Crew", "Game Studio"),
    "research": ("Journal Club", "Field Station", "Observatory Group", "Archive Project", "Survey Unit"),
    "study": ("Debate Society", "Language Table", "Reading Circle", "Maths Circle", "Writing Workshop"),
    "practice": ("Legal Clinic", "Campus Radio", "Community Garden", "First Aid Corps", "Peer Tutoring"),
    "social": ("Hiking Club", "Choir", "Film Society", "Chess Club", "Dance Company"),
}


def numbered(name: str, repeat: int) -> str:
    """A large university runs out of words, and tells the repeats apart by number."""
    return f"{name} {repeat + 1}" if repeat else name


def subject_code(subject: int) -> str:
    """What the IDs of a subject's courses begin with."""
    repeat, field = divmod(subject, len(FIELDS))
    code = FIELDS[field][0]
    return f"{code}{repeat + 1}" if repeat else code


def subject_name(subject: int) -> str:
    """The subject as the catalogue writes it."""
    repeat, field = divmod(subject, len(FIELDS))
    return numbered(FIELDS[field][1], repeat)


def major_id(major: int) -> str:
    """There is a major for each of the first fields."""
    return f"M-{subject_code(major)}"


def minor_id(subject: int) -> str:
    """There is a minor in each programme's first subject."""
    return f"MINOR-{subject_code(subject)}"
