from membrane.state.chart_review.chart import Chart, Document, Finding, Quote, Section, Span
from membrane.state.chart_review.review import Bound, Candidate

TEXT = "Admission\n## History:\nShe has never  smoked. It’s her first stay.\nPlan: Stop smoking.\nReview in a week."


def span(words, text=TEXT):
    return text.index(words), text.index(words) + len(words)


def section(name, heading, last_words, text=TEXT):
    start, body = span(heading, text)
    return Section(name=name, start=start, body=body, end=span(last_words, text)[1])


def chart(*sections, text=TEXT, language="en"):
    return Chart(language=language, documents=(Document(start=0, end=len(text), sections=sections),))


def claim(*quotes, **changes):
    fields = {"check": "plan", "severity": "medium", "message": "It doesn't fit.", "suggestion": "Check it."}
    return Candidate(**fields | {"shown": (Span(start=0, end=len(TEXT)),), "prompt": "p1"} | changes, quotes=quotes)


def ruled(*quotes, **changes):
    placed = [Quote(start=span(quote)[0], end=span(quote)[1], text=quote) for quote in quotes]
    fields = {"rule": "a_rule", "severity": "medium", "message": "A fault.", "suggestion": "Mend it.", "quotes": placed}
    return Finding(**fields | changes)


def bound(id=1, **changes):
    fields = {"rule": "a_rule", "severity": "high", "message": "A fault.", "suggestion": "Mend it."}
    return Bound(id=id, **fields | {"quotes": ("Stop smoking.",), "offsets": (span("Stop smoking."),)} | changes)
