"""A web server's own description of its log, nginx's `log_format` or Apache's `LogFormat`, as fields."""

import re
import shlex
import time
from dataclasses import dataclass

from itemgraph.common.errors import ItemgraphError, named

_COMMON = '$remote_addr $ident $remote_user [$time_local] "$request" $status $body_bytes_sent'
_COMBINED = f'{_COMMON} "$http_referer" "$http_user_agent"'
_BALANCED = (
    "$time_iso8601 $balancer $remote_addr:$remote_port $upstream_addr $request_time $upstream_time "
    '$response_time $status $upstream_status $request_length $bytes_sent "$request" "$http_user_agent"'
)
# These are tried in turn, and --log-format takes their names too.
KNOWN_FORMATS = {
    "combined": _COMBINED,
    "common": _COMMON,
    "vhost_combined": f"$host {_COMBINED}",
    "vhost_common": f"$host {_COMMON}",
    "alb": f"$type {_BALANCED}",
    "elb": _BALANCED,
}

# Apache's directives as nginx's variables.
_APACHE_LETTERS = {
    "h": "remote_addr",
    "a": "remote_addr",
    "l": "ident",
    "u": "remote_user",
    "r": "request",
    "m": "request_method",
    "U": "uri",
    "q": "args",
    "s": "status",
    "b": "body_bytes_sent",
    "B": "body_bytes_sent",
    "O": "bytes_sent",
    "v": "server_name",
    "V": "host",
    "p": "port",
    "t": "time",
}
_APACHE_PREFIXES = {"i": "http_", "o": "sent_http_", "C": "cookie_"}
_DIRECTIVE = re.compile(r"%[<>!\d,]*(?:\{(?P<argument>[^}]*)\})?[<>]?(?P<letter>\^?[a-zA-Z%])")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
# Variables that are read as one.
_JOINED = {
    r"\$\{remote_addr\}:\$\{(remote_)?port\}": "${address_and_port}",
    r"\$\{uri\}(\$\{is_args\})?\$\{(args|query_string)\}": "${request_uri}",
    r"(\$\{scheme\}://)?\$\{\w*(host|server_name)\}\$\{request_uri\}": "${request_uri}",
}
# Plainer names, for --where and --user.
_COLUMNS = {
    "remote_addr": "address",
    "remote_user": "login",
    "time_local": "time",
    "request_method": "method",
    "http_referer": "referrer",
    "http_user_agent": "agent",
    "http_x_forwarded_for": "forwarded_for",
}
# Values that hold what could be taken for their own end.
_EXAMPLES = {"time_local": "31/Jan/2024:10:00:00 +0000", "request": "GET / HTTP/1.1"}
_NUMBERS = ("status", "body_bytes_sent", "bytes_sent")


@dataclass(frozen=True)
class Field:
    """A value, and the `ending` that follows it. The value itself holds that text `inner_endings` times."""

    name: str
    ending: str
    inner_endings: int
    is_number: bool


@dataclass(frozen=True)
class LogFormat:
    """A line is the `opening`, and then each field with its ending."""

    text: str
    opening: str
    fields: tuple[Field, ...]


def parse_log_format(written: str) -> LogFormat:
    """From the name of a known format, a format, or the whole line of the server's configuration.

    >>> [(field.name, field.ending) for field in parse_log_format('%h %t "%r"').fields]
    [('address', ' ['), ('time', '] "'), ('request', '"')]
    """
    text = KNOWN_FORMATS.get(written) or _out_of_configuration(written.strip()).replace("\\t", "\t")
    examples = dict(_EXAMPLES)
    if _VARIABLE.search(text):
        template = _VARIABLE.sub(lambda variable: f"${{{variable[1] or variable[2]}}}", text)
    else:
        template = _as_nginx(text, examples)
    for variables, joined in _JOINED.items():
        template = re.sub(variables, joined, template)
    opening, *parts = re.split(r"\$\{(\w+)\}", template)
    variables_and_endings = list(zip(parts[::2], parts[1::2], strict=True))
    if not parts:
        raise ItemgraphError(
            f"{named('log_format')} takes nginx's log_format, with variables such as $remote_addr, or "
            f"Apache's LogFormat, or one of {', '.join(KNOWN_FORMATS)}. In a shell, put it in single quotes."
        )
    fields: list[Field] = []
    for number, (variable, ending) in enumerate(variables_and_endings, 1):
        if not ending and number < len(variables_and_endings):
            continue  # Nothing parts it from the next, so the two are one field.
        name = _COLUMNS.get(variable, variable)
        if any(field.name == name for field in fields):
            name = f"{name} {number}"
        inner_endings = examples.get(variable, "").count(ending) if ending else 0
        fields.append(Field(name, ending, inner_endings, variable in _NUMBERS))
    return LogFormat(text, opening, tuple(fields))


def _out_of_configuration(line: str) -> str:
    """The format in `log_format NAME [escape=...] 'PART' ...;` or `LogFormat "FORMAT" NAME`, or its end."""
    if not re.match(r'log_format |LogFormat |\'|"%.*\\"', line):
        return line
    try:
        words = shlex.split(line.removesuffix(";"), comments=True)
    except ValueError:
        raise ItemgraphError(f"In {named('log_format')}, a quote is not closed.") from None
    if words[0] == "log_format":
        return "".join(word for word in words[2:] if not word.startswith("escape="))
    if words[0] == "LogFormat":
        return "".join(words[1:2])
    return "".join(words) if line.startswith("'") else words[0]


def _as_nginx(text: str, examples: dict[str, str]) -> str:
    """Apache's format with variables for its directives. A time with a pattern adds to the `examples`."""

    def variable(directive: re.Match[str]) -> str:
        argument, letter = directive.groups()
        if letter == "%":
            return "%"
        if letter == "t" and not argument:
            return "[${time_local}]"
        if letter == "t":
            examples.setdefault("time", time.strftime(argument, time.gmtime(0)))
        if letter in _APACHE_PREFIXES and argument:
            name = _APACHE_PREFIXES[letter] + re.sub(r"\W", "_", argument).lower()
        else:
            name = _APACHE_LETTERS.get(letter, letter.removeprefix("^"))
        return f"${{{name}}}"

    return _DIRECTIVE.sub(variable, text.replace('\\"', '"'))
