"""English word lists. Text in other languages is searched too, with none of its words left out."""

# ruff: noqa: SIM905
# fmt: off
FUNCTION_WORDS = frozenset("""
    a about after again all also am an and any are as at be because been before being both but by can
    cannot could did do does doing during each for from had has have having he her here hers herself him
    himself his how i if in into is it its itself just me mine more most much my myself no nor not of off
    on once only onto or other our ours ourselves out over shall she should so some such than that the
    their theirs them themselves then there these they this those through to too until up upon us very
    was we were what when where which while who whom whose why will with would you your yours yourself
""".split())

# Words that keep a conversation going and say nothing about its subject.
PLEASANTRIES = frozenset("""
    absolutely actually agree ah always amazing anything anytime anyway appreciate aw awesome aww bet best
    better bye care catch chat cheers come congrats congratulations cool definitely enjoy especially even
    ever everything exactly excited exciting fantastic feel fine forward fun get give glad go gonna good
    goodbye gotta great ha haha happy hear hello help hey hi hmm honestly hope important impressive
    incredible indeed inspiring keep kind know later let life like lol look lot lovely luck make matter
    maybe mean means moment must need never nice nothing now oh ok okay one please pretty problem proud
    quite real really right say see seem share something soon sorry sound special still stuff super support
    sure take talk tell thank thanks thing think time totally tough true truly ugh wait want way welcome
    well whoa wonderful worries worth wow yay yeah yep yes yup
""".split())

FIRST_PERSON = frozenset(["i", "me", "my", "mine", "myself", "we", "our", "us"])
SECOND_PERSON = frozenset(["you", "your", "yours", "yourself"])

MONTHS = tuple("""
    january february march april may june july august september october november december
""".split())
WEEKDAYS = tuple("monday tuesday wednesday thursday friday saturday sunday".split())
TIME_WORDS = frozenset("""
    ago last lately month months next recently since today tomorrow tonight week weekend weeks year years
    yesterday
""".split()) | {*MONTHS, *WEEKDAYS} - {"may"}

# A stemmer leaves these apart, and "When did she buy it?" is answered by "I bought it".
IRREGULAR = dict(pair.split(":") for pair in """
    ate:eat eaten:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drank:drink drawn:draw
    drew:draw driven:drive drove:drive fed:feed feet:foot fell:fall felt:feel flew:fly flown:fly forgot:forget
    fought:fight found:find gave:give given:give gone:go got:get gotten:get grew:grow grown:grow heard:hear
    held:hold kept:keep knew:know known:know led:lead lent:lend lost:lose made:make meant:mean men:man
    met:meet paid:pay ran:run ridden:ride rode:ride said:say sang:sing sat:sit saw:see seen:see sent:send
    shot:shoot slept:sleep sold:sell spent:spend spoke:speak spoken:speak stole:steal stolen:steal sung:sing
    swam:swim taken:take taught:teach teeth:tooth thought:think threw:throw told:tell took:take went:go
    woke:wake women:woman won:win wore:wear worn:wear written:write wrote:write
""".split())
# fmt: on
