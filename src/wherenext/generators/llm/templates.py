"""The wording of each kind of prompt: ours, BLCSRec's (Appendix A.4) and Pro-GEO's (Tables 4 and 5)."""

from dataclasses import dataclass, replace

PLACE_LONG = "Address: {address}\nCategory: {category}\nProfile: {profile}"
PLACE_SHORT = "{address} which type is {category}"
SEARCH = "Query: {query}, City: {city} GeoHash: {geohash}"
SEARCH_ANSWER = "SID list: "


@dataclass(frozen=True)
class Template:
    """A prompt is the task's instruction and, on the next line, its input."""

    instructions: dict[str, str]
    history: str
    visit: str
    between_visits: str
    question: str
    clock: str | None
    """A `strftime` format, or None for time tokens."""


BRIEF = Template(
    instructions={
        "next_id": "Visits:",
        "id_to_text": "Describe:",
        "text_to_id": "Identify:",
        "ids_to_text": "Describe the next visit:",
        "texts_to_id": "Identify the next visit:",
        "search": "Search:",
    },
    history="{visits}",
    visit="{time}{place}",
    between_visits="",
    question="{time}",
    clock=None,
)

_PREDICT = (
    "Here is a record of a user's POI accesses, your task is based on the history to predict the POI that the user is "
    "likely to access at the specified time."
)
_PREDICT_ID = f"{_PREDICT} You should only output the next POI without any other thing."

BLCSREC = Template(
    instructions={
        "next_id": _PREDICT_ID,
        "id_to_text": "Based on the embedding about a POI, you should output its corresponding address, category and "
        "profile. Only output the address, category and profile of the POI without any other thing.",
        "text_to_id": "Based on the address, category and profile about a POI, you should output its corresponding "
        "embedding. Only output the embedding of the POI without any other thing.",
        "ids_to_text": f"{_PREDICT} You should only output the address, category of next POI without any other thing",
        "texts_to_id": _PREDICT_ID,
        "search": "Here is a local life service expert. Your task is to predict the list of POIs that the user might "
        "purchase based on their intentions.",
    },
    history="User_{user} visited: {visits}. ",
    visit="{place} at {time}",
    between_visits="; ",
    question="When {time} user_{user} is likely to visit:",
    clock="%Y-%m-%d %H:%M {weekday}",
)

# Each paper lends the other the tasks that it lacks: search comes from Pro-GEO, and alignment from BLCSRec.
PRO_GEO = replace(
    BLCSREC,
    instructions=BLCSREC.instructions | {"next_id": _PREDICT},
    history="The user {user} visited: {visits}. ",
    between_visits=", visited: ",
    question="When {time} user {user} is likely to visit:",
    clock="%Y-%m-%d %H:%M",
)

TEMPLATES = {"brief": BRIEF, "blcsrec": BLCSREC, "pro-geo": PRO_GEO}
