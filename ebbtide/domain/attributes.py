"""The attributes that a fact from a turn can have. The tagger's classes are these, in this order."""

from typing import NamedTuple


class Attribute(NamedTuple):
    label: str
    """How a fact's text names it."""
    single: bool
    """Whether a subject usually has one value of it at a time."""
    asked_as: str
    """Words that a question about it may use. They are indexed with the fact."""


ATTRIBUTES = {
    "name": Attribute("name", True, "called, goes by"),
    "age": Attribute("age", True, "how old, years old"),
    "birthday": Attribute("birthday", True, "born, date of birth"),
    "home": Attribute("home", True, "where they live, city, town, neighbourhood, address"),
    "origin": Attribute("origin", True, "where they are from, grew up, hometown, nationality"),
    "housing": Attribute("housing", True, "kind of house or apartment they live in"),
    "household": Attribute("household", False, "who they live with, roommate, flatmate"),
    "language": Attribute("language", False, "speaks"),
    "identity": Attribute("identity", False, "religion, pronouns, trait"),
    "relationship": Attribute("relationship status", True, "single, dating, engaged, married"),
    "partner": Attribute("partner", True, "in a relationship with, dating, married to"),
    "family": Attribute("family member", False, "relative's name"),
    "friend": Attribute("friend", False, "friend's or neighbour's name"),
    "pet": Attribute("pet", False, "animal, dog or cat, called"),
    "employer": Attribute("employer", True, "where they work, company, job"),
    "job": Attribute("job", True, "what they do for work, role, title, profession"),
    "team": Attribute("team", True, "department or group they are in"),
    "manager": Attribute("manager", True, "boss, supervisor, who they report to"),
    "contact": Attribute("contact", False, "who is, person in a role"),
    "business": Attribute("business", True, "own company or shop, called"),
    "project": Attribute("project", False, "working on"),
    "client": Attribute("client", False, "customer, account"),
    "income": Attribute("income", True, "salary, pay, rate, earns"),
    "school": Attribute("school", True, "university or college, where they study"),
    "learning": Attribute("subject of study", False, "learning, studying, course, class, degree"),
    "vehicle": Attribute("vehicle", True, "car, van or bike they drive or ride"),
    "commute": Attribute("commute", True, "how they get to work, travel"),
    "phone": Attribute("phone", True, "mobile they have"),
    "computer": Attribute("computer", True, "laptop they use"),
    "possession": Attribute("possession", False, "owns, has, uses, equipment"),
    "software": Attribute("software", False, "app, tool or system they use"),
    "bank": Attribute("bank", True, "banks with, account"),
    "provider": Attribute("provider", False, "supplier, service or shop they use"),
    "membership": Attribute("membership", False, "club, gym or group they belong to, volunteers"),
    "diet": Attribute("diet", True, "what they eat, food"),
    "drink": Attribute("usual drink", True, "coffee or tea order, drinks"),
    "allergy": Attribute("allergy", False, "allergic to, intolerant"),
    "condition": Attribute("health condition", False, "diagnosis, illness, injury"),
    "medication": Attribute("medication", False, "medicine or treatment they take"),
    "exercise": Attribute("exercise", False, "sport, workout, keeps fit"),
    "habit": Attribute("habit", False, "routine, usually does"),
    "hobby": Attribute("hobby", False, "pastime, for fun, free time"),
    "instrument": Attribute("instrument", False, "music they play"),
    "media": Attribute("current book, show or game", False, "reading, watching, playing"),
    "likes": Attribute("liking", False, "likes, loves, enjoys"),
    "dislikes": Attribute("dislike", False, "hates, avoids"),
    "favourite": Attribute("favourite", True, "favorite, likes best"),
    "preference": Attribute("preference", False, "prefers, likes"),
    "trip": Attribute("trip", False, "where they are going, holiday, vacation"),
    "goal": Attribute("goal", False, "target, aiming or training for"),
    "task": Attribute("task", False, "to do, needs to"),
    "date": Attribute("date", False, "when, due, deadline"),
    "schedule": Attribute("schedule", False, "what day or time, how often, hours"),
    "place": Attribute("place", False, "where it is, kept or held"),
    "price": Attribute("price", False, "how much it costs, pays, charges"),
    "budget": Attribute("budget", False, "how much money, limit, savings, loan"),
    "count": Attribute("count", False, "how many, number, total"),
    "duration": Attribute("duration", False, "how long, time spent"),
    "measure": Attribute("measurement", False, "how much, size, weight, dose, level"),
    "record": Attribute("record", False, "personal best, score, rank"),
    "address": Attribute("contact detail", False, "email, phone number, handle, code"),
    "other": Attribute("detail", False, ""),
}

OTHER = "other"
SINGLE = [name for name, attribute in ATTRIBUTES.items() if attribute.single]
# These say little until other words say what is counted, priced or dated, and their values recur by chance.
NEED_WHICH = frozenset(
    ["date", "schedule", "place", "price", "budget", "count", "duration", "measure", "record", "other"]
)


def base(attribute: str) -> str:
    """The inventory's name for a fact's attribute, such as "software" for "software: invoices"."""
    return attribute.partition(":")[0]


def asked_as(attribute: str) -> str:
    return ATTRIBUTES.get(base(attribute), ATTRIBUTES[OTHER]).asked_as
