"""Makes a winmail.dat, as [MS-OXTNEF] and [MS-OXRTFCP] describe it."""

from email import message_from_bytes, policy
from struct import pack

from compressed_rtf import compress


def attribute(name, data, level=1):
    return pack("<BII", level, name, len(data)) + data + pack("<H", sum(data) % 65536)


def properties(*each):
    """After a named property and a number, which a reader must step over."""
    named = pack("<HH", 0x000B, 0x8001) + bytes(16) + pack("<III", 0, 0x8503, 1)
    values = [pack("<HHII", kind, name, 1, len(data)) + data + bytes(-len(data) % 4) for kind, name, data in each]
    return attribute(0x00069003, pack("<I", 2 + len(each)) + named + pack("<HHI", 3, 0x3FDE, 65001) + b"".join(values))


def winmail(*attributes):
    version, codepage = attribute(0x00089006, pack("<I", 0x10000)), attribute(0x00069007, pack("<II", 1252, 0))
    return pack("<IH", 0x223E9F78, 1) + version + codepage + b"".join(attributes)


def rtf(words):
    return b"{\\rtf1\\ansi\\ansicpg1252{\\fonttbl{\\f0\\fcharset0 Arial;}}\\f0 " + words.encode("cp1252") + b"\\par}"


def as_rtf(words):
    return winmail(properties((0x0102, 0x1009, compress(rtf(words)))))


def as_html(words):
    return winmail(properties((0x0102, 0x1013, f"<p>{words}</p>".encode())))


def as_unicode(words):
    return winmail(properties((0x001F, 0x1000, f"{words}\0".encode("utf-16-le"))))


def as_plain(words):
    return winmail(attribute(0x0002800C, f"{words}\0".encode("cp1252")))


def with_file(mail, data, content_type="application/ms-tnef", name="winmail.dat"):
    message = message_from_bytes(mail, policy=policy.default)
    message.add_attachment(data, *content_type.split("/"), filename=name)
    return bytes(message)


def packed(name, data):
    """A file's attributes. With no `data`, it is an attached mail."""
    long_name = f"{name}\0".encode("utf-16-le")
    described = pack("<IHHII", 1, 0x001F, 0x3707, 1, len(long_name)) + long_name + bytes(-len(long_name) % 4)
    parts = [(0x00069002, bytes(14)), (0x00018010, b"SHORT~1\0"), (0x0006800F, data), (0x00069005, described)]
    return b"".join(attribute(kind, value, level=2) for kind, value in parts if value is not None)
