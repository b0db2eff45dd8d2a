"""The string formats that troth checks, as patterns with JSON Schema's meanings.

None uses lookaround, so that every engine can run them.
"""

from collections.abc import Mapping


def _either(*options: str) -> str:
    return f"(?:{'|'.join(options)})"


_HEX = "[0-9A-Fa-f]"
_UUID = f"{_HEX}{{8}}(?:-{_HEX}{{4}}){{3}}-{_HEX}{{12}}"

# RFC 1123, section 2.1. The limit of 253 characters in all would need lookahead: it is a check of length.
_LABEL = "[0-9A-Za-z](?:[0-9A-Za-z-]{0,61}[0-9A-Za-z])?"
_HOSTNAME = rf"{_LABEL}(?:\.{_LABEL})*"

# No leading zeros, which some readers take for octal.
_OCTET = _either("25[0-5]", "2[0-4][0-9]", "1[0-9][0-9]", "[1-9]?[0-9]")
_IPV4 = rf"{_OCTET}(?:\.{_OCTET}){{3}}"

# RFC 3986, section 3.2.2: eight pieces, of which `::` stands for one or more, and an IPv4 address
# may stand for the last two.
_PIECE = f"{_HEX}{{1,4}}"


def _gap_after(most: int) -> str:
    """Up to `most` pieces, then `::`."""
    return _either(":", f"(?:{_PIECE}:){{1,{most}}}") + ":"


_FIRST_SIX = _either(
    f"(?:{_PIECE}:){{6}}",
    f"::(?:{_PIECE}:){{5}}",
    *(f"{_gap_after(most)}(?:{_PIECE}:){{{5 - most}}}" for most in range(1, 5)),
    _gap_after(5),
)
_LAST_TWO = _either(f"{_PIECE}:{_PIECE}", _IPV4)
_IPV6 = _either(_FIRST_SIX + _LAST_TWO, _gap_after(6) + _PIECE, _gap_after(7))

# RFC 5321, section 4.1.2: a Mailbox.
_ATOM = "[0-9A-Za-z!#$%&'*+/=?^_`{|}~-]+"
_QUOTED = r'"(?:[ !#-\[\]-~]|\\[ -~])*"'
_LOCAL_PART = _either(rf"{_ATOM}(?:\.{_ATOM})*", _QUOTED)
_ADDRESS_LITERAL = rf"\[(?:{_IPV4}|[Ii][Pp][Vv]6:{_IPV6})\]"
_EMAIL = f"{_LOCAL_PART}@{_either(_HOSTNAME, _ADDRESS_LITERAL)}"

# RFC 3986, section 3: a URI has a scheme, so a relative reference is not one.
_UNRESERVED_OR_SUB_DELIMITER = r"\w.~\-!$&'()*+,;="


def _uri_character(also: str = "") -> str:
    return _either(f"[{_UNRESERVED_OR_SUB_DELIMITER}{also}]", f"%{_HEX}{{2}}")


_SCHEME = "[A-Za-z][0-9A-Za-z+.-]*"
_IP_FUTURE = rf"[Vv]{_HEX}+\.[{_UNRESERVED_OR_SUB_DELIMITER}:]+"
_HOST = _either(rf"\[(?:{_IPV6}|{_IP_FUTURE})\]", f"{_uri_character()}*")
_AUTHORITY = f"(?:{_uri_character(':')}*@)?{_HOST}(?::[0-9]*)?"
_PATH = f"{_uri_character(':@/')}*"
_HIERARCHY = _either(f"//{_AUTHORITY}(?:/{_PATH})?", f"/?(?:{_uri_character(':@')}{_PATH})?")
_QUERY = _FRAGMENT = f"{_uri_character(':@/?')}*"
_URI = rf"{_SCHEME}:{_HIERARCHY}(?:\?{_QUERY})?(?:#{_FRAGMENT})?"

PATTERNS: Mapping[str, str] = {
    "email": f"^{_EMAIL}$",
    "uuid": f"^{_UUID}$",
    "uri": f"^{_URI}$",
    "hostname": f"^{_HOSTNAME}$",
    "ipv4": f"^{_IPV4}$",
    "ipv6": f"^{_IPV6}$",
}
