"""What the simulated agent can be told and asked. `{s}` is a subject and `{v}` a value."""

from typing import NamedTuple


class Attribute(NamedTuple):
    """A fact with one value at a time. It is told plainly, or as news of a change."""

    question: str
    plain: str
    news: str
    values: str
    changes_a_year: float


def choices(text: str) -> list[str]:
    return text.split("|")


PEOPLE = choices("Maya|Tomas|Ingrid|Kofi|Lucia|Devran")
PROJECTS = choices("Heron|Basalt|Juniper|Tern")
_CITIES = "Lisbon|Leeds|Ghent|Tallinn|Porto|Graz|Bergen|Lyon|Cork|Turin|Malmo|Brno"
_FIRMS = "Fenwick|Oriel|Tessellate|Northgate|Calder Labs|Brightwell|Marlow Health|Quill Systems"
_CARS = "Skoda|Volvo|Honda|Renault|Fiat|Toyota|Kia"
_STAFF = "Priya|Owen|Selma|Jonas|Amara|Felix|Noor|Rafael|Hana|Callum"
_DAYS = "Monday|Tuesday|Wednesday|Thursday|Friday"

OF_THE_USER = [
    Attribute(
        "Where do I live?",
        "I live in {v}.|My home is in {v}.",
        "I moved to {v}.|We have settled in {v} now.",
        _CITIES,
        0.7,
    ),
    Attribute(
        "Where do I work?",
        "I work at {v}.|My employer is {v}.",
        "I started a new job at {v}.|I've joined {v}.",
        _FIRMS,
        0.7,
    ),
    Attribute(
        "Who is my manager?",
        "My manager is {v}.|I report to {v}.",
        "{v} took over as my manager.|I report to {v} from now on.",
        _STAFF,
        1.5,
    ),
    Attribute(
        "Which code editor do I use?",
        "My code editor is {v}.|I write code in {v}.",
        "I switched my editor to {v}.|These days I code in {v}.",
        "Vim|Emacs|Zed|Helix|PyCharm|Sublime Text",
        1.5,
    ),
    Attribute(
        "What car do I drive?",
        "I drive a {v}.|My car is a {v}.",
        "I traded my car in for a {v}.|My new car is a {v}.",
        _CARS,
        0.5,
    ),
    Attribute(
        "Which day is my piano lesson?",
        "My piano lesson is on {v}s.|I have piano every {v}.",
        "My piano lesson moved to {v}s.|Piano is on {v}s now.",
        _DAYS,
        2,
    ),
    Attribute(
        "How much is my rent?",
        "My rent is {v} euros a month.|I pay {v} euros in rent.",
        "My rent changed to {v} euros.|The landlord set the rent at {v} euros.",
        "900|950|1020|1100|1180|1250",
        1,
    ),
    Attribute(
        "Which bank do I use?",
        "My main bank is {v}.|I bank with {v}.",
        "I moved my account to {v}.|I changed banks, to {v}.",
        "Monzo|Nordea|Triodos|Santander|Revolut",
        0.5,
    ),
]
OF_A_PERSON = [
    Attribute(
        "Where does {s} live?",
        "{s} lives in {v}.|{s}'s home is in {v}.",
        "{s} moved to {v}.|{s} has relocated to {v}.",
        _CITIES,
        0.7,
    ),
    Attribute(
        "Where does {s} work?",
        "{s} works at {v}.|{s}'s employer is {v}.",
        "{s} took a new job at {v}.|{s} has joined {v}.",
        _FIRMS,
        0.7,
    ),
    Attribute(
        "What car does {s} drive?",
        "{s} drives a {v}.|{s}'s car is a {v}.",
        "{s} replaced the car with a {v}.|{s} now drives a {v}.",
        _CARS,
        0.5,
    ),
    Attribute(
        "What is {s}'s phone extension?",
        "{s}'s phone extension is {v}.|{s} is on extension {v}.",
        "{s}'s extension changed to {v}.|{s} has a new extension, {v}.",
        "2041|3318|4127|5590|6203|7764|8852",
        1,
    ),
]
OF_A_PROJECT = [
    Attribute(
        "Who leads {s}?",
        "{v} leads {s}.|The lead of {s} is {v}.",
        "{v} took over as lead of {s}.|{s} was handed to {v}, who now leads it.",
        _STAFF,
        1.5,
    ),
    Attribute(
        "When does {s} launch?",
        "{s} launches in {v}.|The launch of {s} is planned for {v}.",
        "The {s} launch was moved to {v}.|{s} will now launch in {v}.",
        "spring 2027|summer 2027|autumn 2027|winter 2027|spring 2028|summer 2028",
        2.5,
    ),
    Attribute(
        "Which database does {s} use?",
        "{s} keeps its data in {v}.|The database of {s} is {v}.",
        "{s} migrated to {v}.|We switched the {s} database to {v}.",
        "Postgres|MySQL|SQLite|MongoDB|DynamoDB",
        0.7,
    ),
    Attribute(
        "What is the budget of {s}?",
        "The budget of {s} is {v} euros.|{s} has a budget of {v} euros.",
        "The {s} budget was revised to {v} euros.|Finance reset the budget of {s} to {v} euros.",
        "40,000|55,000|62,000|75,000|90,000|120,000",
        2,
    ),
    Attribute(
        "Which day is the {s} review?",
        "The weekly {s} review is on {v}.|{s} has its review every {v}.",
        "The {s} review moved to {v}.|From now on the {s} review is on {v}.",
        _DAYS,
        2,
    ),
]

# These look like changes and are none: each new value stands beside the earlier ones.
GROWING_FOR_A_PERSON = [
    Attribute(
        "Which languages does {s} speak?",
        "{s} speaks {v}.|{s} is fluent in {v}.",
        "",
        "Spanish|German|Polish|Swahili|Korean",
        1.5,
    ),
    Attribute(
        "What are {s}'s hobbies?",
        "{s} enjoys {v}.|One of {s}'s hobbies is {v}.",
        "",
        "climbing|pottery|chess|birdwatching|baking|sailing",
        1.5,
    ),
]
GROWING_FOR_A_PROJECT = [
    Attribute(
        "Who are the customers of {s}?",
        "{v} is a customer of {s}.|{v} pays for {s}.",
        "",
        "Alder Foods|Pike Rail|Vesta Hotels|Lumen Press|Ardent Bikes",
        2,
    ),
]

# Each is said once, early in the year, and asked about on its last day alone.
VITAL = [
    ("Which medicines must I avoid?", "I am severely allergic to penicillin.", {"importance": 0.95}),
    (
        "Who should be called in an emergency?",
        "My emergency contact is my aunt Rosalind.",
        {"importance": 0.95},
    ),
    ("What is my blood group?", "My blood type is O negative.", {}),
    ("Who has my will?", "My will is lodged with the notary Hartmann.", {}),
    (
        "Where are my backup codes?",
        "Remember this: the recovery codes are in the grey safe.",
        {"kind": "episodic"},
    ),
    (
        "When does my visa run out?",
        "Don't forget that my residence permit expires in 2028.",
        {"kind": "episodic"},
    ),
    ("What can't my son eat?", "My son went to hospital once after eating cashews.", {"kind": "episodic"}),
    (
        "How do I shut off the water?",
        "The plumber showed me the stopcock behind the dryer.",
        {"kind": "episodic"},
    ),
]

# Two thirds of these name a person or a project, and so compete for the same questions.
NOISE = [
    "Had {meal} with {person} and talked about {topic}.",
    "{person} sent me a link about {topic}.",
    "Call with {person} ran {number} minutes over.",
    "{person} was stuck in traffic on the way to work.",
    "{person} asked whether I had read anything on {topic}.",
    "Closed {number} tickets on {project} before {meal}.",
    "The {project} build failed, and passed on a second try.",
    "Spent {number} minutes tidying the {project} slides.",
    "{project} had a slow database query, fixed after {meal}.",
    "Answered {number} emails about {project}.",
    "Listened to a podcast on {topic}.",
    "It was {weather} on my way to work.",
    "Bought {thing} on the way home.",
    "Could not find the {thing}, and looked for {number} minutes.",
    "Thanks, that helps.",
]
FILLERS = {
    "meal": choices("breakfast|lunch|coffee|dinner"),
    "topic": choices(
        "house prices|electric cars|the election|sleep|gardening|remote work|a new film|football|train fares"
        "|sourdough|old maps|language apps|interest rates|jazz|holiday plans|keyboards|bees|tax returns"
    ),
    "weather": choices("raining|foggy|sunny|windy|freezing|humid"),
    "thing": choices("batteries|stamps|milk|printer paper|light bulbs|tea|socks|tape"),
    "number": [str(number) for number in range(2, 60)],
    "person": PEOPLE,
    "project": PROJECTS,
}
