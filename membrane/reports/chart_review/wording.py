"""A report's own words, in each language that a record may be in. A model wrote the Chinese."""

CHINESE = {
    "Chart review": "病历质控",
    "case": "编号",
    "high": "高",
    "medium": "中",
    "low": "低",
    "All dismissed": "全部已驳回",
    "No findings": "未发现问题",
    "Go to the record": "查看病历",
    "The record": "病历原文",
    "Findings": "问题",
    "Upheld": "已确认",
    "Not yet judged": "待审核",
    "Dismissed": "已驳回",
    "confirmed by": "确认人：",
    "edited by": "修改人：",
    "dismissed by": "驳回人：",
    "Suggestion:": "建议：",
    "Looked for in:": "查找范围：",
    "The severity was:": "原严重程度：",
    "The message was:": "原问题描述：",
    "The suggestion was:": "原建议：",
    "Nothing was found. That doesn't prove the record right.": "未发现问题。这并不证明病历无误。",
    "Such text is": "此类文字",
    "underlined with dots": "以虚线标出",
    "Only the rules were applied. No model reviewed this record.": "仅应用了规则，没有模型审阅本病历。",
    "Besides the rules, a model reviewed the whole record.": "除规则外，模型审阅了整份病历。",
    "Characters under no known heading, which were still read": "不在已知标题下但仍已读取的字符数",
    "Findings dropped, as the record doesn't bear out their quotes": "因引文与病历不符而删除的问题数",
    "Findings that the model withdrew in its self-check": "模型自查后撤回的问题数",
    "Duplicates merged": "已合并的重复问题数",
    "Advice on documentation. It is no diagnosis, and a person has the last word.": (
        "仅为病历书写建议，并非诊断，最终以人工判断为准。"
    ),
}


def in_language(language: str, english: str) -> str:
    """A remark of the form "What: 12." keeps its number. What has no translation, such as an error, stays as it is."""
    what, colon, number = english.rpartition(": ")
    if language != "zh":
        return english
    return CHINESE.get(english) or (f"{CHINESE[what]}：{number.rstrip('.')}" if colon and what in CHINESE else english)
