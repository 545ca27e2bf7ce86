"""URLs and paths as items: which spellings are one page, and what is dropped so that none names a person."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from itemgraph.logs.ids import (
    as_arrow,
    distinct,
    hold_byte,
    holds_any_byte,
    is_among,
    is_text,
    locate,
    matches,
    trimmed,
)
from itemgraph.logs.privacy import PLACEHOLDER, SESSION_IN_PATH, without_secrets

# Parameters that say how a visitor came, never which page it is.
TRACKING_PREFIX = "utm_"
TRACKING_NAMES = (
    *("gclid", "gclsrc", "gbraid", "wbraid", "dclid", "srsltid", "_ga", "_gl", "_gac"),
    *("fbclid", "igshid", "igsh", "mibextid", "msclkid", "twclid", "ttclid", "yclid", "ysclid"),
    *("li_fat_id", "epik", "rdt_cid", "irclickid", "cjevent", "mkt_tok", "_kx", "s_kwcid", "ef_id"),
    *(
        "gad_source",
        "gad_campaignid",
        "mc_cid",
        "mc_eid",
        "oly_anon_id",
        "oly_enc_id",
        "vero_id",
        "vero_conv",
    ),
    *("_hsenc", "_hsmi", "__hstc", "__hssc", "__hsfp", "_branch_match_id", "_branch_referrer"),
    *(f"hsa_{name}" for name in ("acc", "cam", "grp", "ad", "src", "tgt", "kw", "mt", "net", "ver")),
    *(
        f"{matomo}_{name}"
        for matomo in ("mtm", "pk")
        for name in (
            "campaign",
            "cpn",
            "source",
            "medium",
            "keyword",
            "kwd",
            "content",
            "cid",
            "group",
            "placement",
        )
    ),
)
_ASSET_SUFFIXES = (
    "png jpg jpeg gif webp avif svg ico bmp tif tiff xbm css css.map js mjs js.map woff woff2 ttf otf eot"
)
ASSET = rf"(?i)^(?:/|https?://[^/]*/)[^?#]*\.(?:{'|'.join(_ASSET_SUFFIXES.split())})(?:[?#;]|$)"
ROBOTS_TXT = r"(?i)^(?:https?://[^/]*)?/robots\.txt(?:\?|$)"
# In some folder, a name that may be a page's although it ends like a file's: Node.js, File:Tea.jpg.
NAME_LIKE_A_FILE = r"(?i)^(?:https?://[^/]*)?(?:/[^/?#]+)+/(?:[a-z\d_-]+\.js|[a-z]+:[^/?#]+)(?:\?|$)"
# Stands for a parameter such as `?ann@shop.example`, whose name is really a value.
UNNAMED = "(unnamed)"

# A host without a scheme, as some analytics write it. In lower case only, since `ASP.NET/C#` is no URL.
BARE_HOST = r"(?:[a-z0-9-]+\.)+[a-z]{2,}"

_SCHEME = r"(?i:[a-z][a-z\d+.-]*:)"
_SERVED_SUFFIX = r"\.(?i:s?html?|php|aspx?|jsp)"
_URL_FORMS = (
    "/",
    rf"{_SCHEME}//",
    rf"{BARE_HOST}/",
    # A relative URL is told by its parameters, by its suffix, or by an email in its path.
    r"[^\s?#]*\?[^\s=]\S*=",
    rf"[^\s?#]+{_SERVED_SUFFIX}(?:[?#;]|$)",
    rf"[\w.~-]+/\S*(?:@|%40|{PLACEHOLDER})",
)
_URL = f"^(?:{'|'.join(_URL_FORMS)})"
# Each form has one of these bytes.
_URL_MARKS = b"/?."
_PARTS = (
    r"(?s)^(?P<path>[^?#]*)(?:\?(?P<query>[^#]*))?"
    r"(?:(?P<route>#[/!][^?#]*)(?:\?(?P<route_query>[^#]*))?|(?P<anchor>#[^?]*))?"
)
_LOGIN = rf"^({_SCHEME}?//)[^/?#]*@"
_PLAIN_NAME = r"^(?:[A-Za-z_.\-\[\]]|%5[BD]){1,40}\d{0,2}$"
_HOST = r"(?is)^(?:https?:)?(?P<host>//[^/?#]*)?(?P<rest>.*)"
_ORIGIN = r"(?i:https?:)?//[^/?#]+"
# The escapes of the characters that RFC 3986 reserves, which differ from those characters themselves.
_RESERVED_ESCAPE = re.compile(r"(?i)%(?:2[13-9a-cf]|3[abdf]|40|5[bd])")


@dataclass(frozen=True)
class UrlRules:
    """How a log's URLs are read. Ids that are no URLs are never changed.

    Attributes:
        raw: keep every id as it is written.
        params: the parameters that name a page, in lower case, or None if the user has not said.
        ignores_case: the server takes a path in any case, as IIS does.
    """

    raw: bool = False
    params: tuple[str, ...] | None = None
    ignores_case: bool = False

    @classmethod
    def of(cls, url_params: Any, raw_urls: bool, ignores_case: bool = False) -> Self:
        """From the options. `url_params` is "none", or names in a list or between commas."""
        if url_params is None:
            return cls(raw_urls, None, ignores_case)
        listed = url_params if pd.api.types.is_list_like(url_params) else str(url_params).split(",")
        names = {str(name).strip().lower() for name in listed}
        return cls(raw_urls, tuple(sorted(names - {"", "none"})), ignores_case)

    @classmethod
    def recorded_in(cls, description: Mapping[str, Any]) -> Self:
        """The rules that a log was read by. One that records none has its ids as they were written."""
        if "url_params" not in description:
            return cls(raw=True)
        return cls(False, tuple(description["url_params"]), description.get("urls_ignore_case", False))

    def record(self) -> dict[str, Any]:
        """What `recorded_in` reads."""
        return {"url_params": list(self.params or ())} | (
            {"urls_ignore_case": True} if self.ignores_case else {}
        )

    def cleaned(self, ids: Any) -> pa.Array:
        """`shortened` and `masked`.

        >>> UrlRules(params=("id",)).cleaned(["/p?utm_source=x&id=7&to=ann#top", "why?"]).to_pylist()
        ['/p?id=7', 'why?']
        """
        return self.masked(self.shortened(as_arrow(ids)))

    def shortened(self, ids: pa.Array) -> pa.Array:
        """Without anchors, logins, session ids, and the parameters that name no page."""
        if not self._may_hold(ids, b"?#@;"):
            return ids
        written = trimmed(ids)
        is_url = matches(written, _URL)
        urls = written.filter(is_url)
        if holds_any_byte(urls, b"@"):
            urls = pc.replace_substring_regex(urls, _LOGIN, r"\1")
        if holds_any_byte(urls, b";"):
            urls = pc.replace_substring_regex(urls, SESSION_IN_PATH, "")
        if holds_any_byte(urls, b"?#"):
            urls = self._with_kept_parameters(urls, is_final=True)
        return pc.replace_with_mask(written, pa.array(is_url), urls)

    def masked(self, shortened: pa.Array) -> pa.Array:
        """With a placeholder for each email and token in a URL."""
        if not self._may_hold(shortened, _URL_MARKS):
            return shortened
        masked = without_secrets(shortened)
        return masked if masked is shortened else pc.if_else(self.are_urls(shortened), masked, shortened)

    def redacted(self, ids: Any) -> pa.Array:
        """The part of `cleaned` that each row needs, lest every click id count as an item of its own.

        A parameter that may yet name the page leaves its name, for `undecided_names`. An anchor stays.

        >>> UrlRules().redacted(["/p?utm_source=x&id=7"]).to_pylist()
        ['/p?id=']
        """
        ids = as_arrow(ids)
        if not self._may_hold(ids, b"?"):
            return ids
        has_query = pa.array(hold_byte(ids, b"?"))
        rows, written = distinct(trimmed(ids.filter(has_query)))
        shortened = self._with_kept_parameters(written, is_final=False)
        redacted = pc.if_else(matches(written, _URL), shortened, written)
        return pc.replace_with_mask(ids, has_query, redacted.take(rows).cast(ids.type))

    def are_undecided(self, redacted: pa.Array) -> np.ndarray:
        """Which ids have parameters that may name the page."""
        if self.params is not None or not self._may_hold(redacted, b"?"):
            return np.zeros(len(redacted), np.bool_)
        return self.are_urls(redacted) & hold_byte(redacted, b"?")

    def unused_params(self, cleaned: pa.Array) -> list[str]:
        """The parameters that were said to name a page, but that no URL has."""
        return [
            name
            for name in self.params or ()
            if not matches(cleaned, f"(?i)[?&]{re.escape(name)}(=|&|#|$)").any()
        ]

    def are_urls(self, ids: pa.Array) -> np.ndarray:
        return matches(ids, _URL) if self._may_hold(ids, _URL_MARKS) else np.zeros(len(ids), np.bool_)

    def are_masked(self, cleaned: pa.Array) -> np.ndarray:
        """Which ids hold a placeholder for an email or a token, and so were one person's page."""
        if not self._may_hold(cleaned, b"{"):
            return np.zeros(len(cleaned), np.bool_)
        return self.are_urls(cleaned) & matches(cleaned, PLACEHOLDER)

    def are_assets(self, cleaned: pa.Array, events: np.ndarray) -> np.ndarray:
        """Which ids are images, styles, scripts or fonts, given the events of each. Ids may repeat."""
        if not self._may_hold(cleaned, b"/"):
            return np.zeros(len(cleaned), np.bool_)
        assets = matches(cleaned, ASSET)
        if not matches(cleaned.filter(assets), NAME_LIKE_A_FILE).any():
            return assets
        rows, urls = distinct(cleaned)
        return assets & ~_are_pages_named_like_files(urls, np.bincount(rows, events))[rows]

    def pages(self, cleaned: pa.Array) -> pa.Array:
        """A key that all spellings of a page share: by RFC 3986, and with no scheme or last slash.

        >>> UrlRules().pages(pa.array(["HTTPS://Shop.example/A/", "/", "/a/../caf%c3%a9%2f"])).to_pylist()
        ['//shop.example/A', '/', '/café%2F']
        """
        is_url = self.are_urls(cleaned)
        if not is_url.any():
            return cleaned
        urls = pc.replace_substring_regex(cleaned.filter(is_url), f"^({BARE_HOST}/)", r"//\1")
        parts = _groups(urls, _HOST)
        host = pc.replace_substring_regex(pc.utf8_lower(parts["host"]), r":(80|443)$", "")
        rest = pc.replace_substring_regex(parts["rest"], r"#[/!]+$", "")
        rest = _where_matched(rest, "%", _with_plain_escapes)
        rest = _where_matched(rest, r"/\.\.?(/|$)", _without_dot_segments)
        if self.ignores_case:
            parts = _groups(rest, "(?s)(?P<path>[^?]*)(?P<query>.*)")
            rest = pc.binary_join_element_wise(pc.utf8_lower(parts["path"]), parts["query"], "")
        rest = pc.replace_substring_regex(rest, r"/+([?#]|$)", r"\1")
        keys = pc.binary_join_element_wise(host, rest, "")
        keys = pc.replace_substring_regex(keys, r"^([?#]|$)", r"/\1")
        return pc.replace_with_mask(cleaned, pa.array(is_url), keys)

    def respelled(self, ids: Any, known_ids: Any) -> pa.Array:
        """Outside ids, with each page spelled as among `known_ids`, or else in one cleaned way.

        >>> UrlRules().respelled(["/a/?gclid=1", "/b/#top", "https://shop.example/b"], ["/a"]).to_pylist()
        ['/a', '/b', '/b']
        """
        ids = as_arrow(ids)
        if not self._may_hold(ids, _URL_MARKS):
            return ids
        rows, written = distinct(trimmed(ids))
        known = trimmed(known_ids)
        # An id that is known stays itself, even in a saved graph that has two spellings of one page.
        is_other = pc.and_not(pa.array(self.are_urls(written)), pc.is_in(written, known))
        if not is_other.true_count:
            return ids
        short = self.shortened(written.filter(is_other))
        known_pages = self.pages(known)
        found = locate(known_pages, self.pages(short))
        if (found < 0).any():
            short = pc.if_else(found >= 0, short, _with_hosts_as_in(known, short))
            found = locate(known_pages, self.pages(short))
        unknown = self.masked(short.filter(found < 0))
        new = unknown.sort()
        found[found < 0] = len(known) + locate(self.pages(new), self.pages(unknown))
        respelled = pc.replace_with_mask(written, is_other, pa.concat_arrays([known, new]).take(found))
        return pc.if_else(is_other.take(rows), respelled.take(rows), ids)

    def _may_hold(self, ids: pa.Array, marks: bytes) -> bool:
        """A quick look that spares most logs all further work."""
        return not self.raw and is_text(ids) and holds_any_byte(ids, marks)

    def _with_kept_parameters(self, urls: pa.Array, is_final: bool) -> pa.Array:
        """The path and the route, each with what is kept of its query."""
        parts = _groups(urls, _PARTS)
        keep_undecided = self.params is None and not is_final
        query = self._query(parts["query"], keep_undecided)
        route_query = self._query(parts["route_query"], keep_undecided)
        anchor = "" if is_final else parts["anchor"]
        return pc.binary_join_element_wise(parts["path"], query, parts["route"], route_query, anchor, "")

    def _query(self, queries: pa.Array, keep_undecided: bool) -> pa.Array:
        """What is kept of each query, in the order of the names and after a `?` unless it is nothing."""
        if not pc.any(pc.not_equal(queries, "")).as_py():
            return queries
        lists = pc.split_pattern(pc.replace_substring(queries, "&amp;", "&"), "&")
        parameters = lists.flatten()
        if keep_undecided:
            parameters, kept = _without_values(parameters)
        else:
            names = pc.list_element(pc.split_pattern(parameters, "=", max_splits=1), 0)
            kept = pc.is_in(pc.utf8_lower(names), pa.array(self.params or (), pa.string()))
        table = pa.table({"row": pc.list_parent_indices(lists), "text": parameters}).filter(kept)
        table = table.sort_by([("row", "ascending"), ("text", "ascending")])
        starts = np.searchsorted(table["row"].to_numpy(), np.arange(len(queries) + 1))
        joined = pc.binary_join(pa.ListArray.from_arrays(starts, as_arrow(table["text"])), "&")
        return pc.if_else(pc.equal(joined, ""), "", pc.binary_join_element_wise("?", joined, ""))


def undecided_names(redacted: pa.Array, events: np.ndarray) -> list[str]:
    """The names of the parameters that these URLs have, given the events of each. Commonest first."""
    queries = pc.replace_substring_regex(redacted, r"(?:^|#)[^?]*", "")
    codes, queries = distinct(queries)
    by_name = Counter[str]()
    for query, count in zip(queries.to_pylist(), np.bincount(codes, events), strict=True):
        by_name.update(dict.fromkeys(re.findall(r"[?&]([^=]*)=", query), int(count)))
    return sorted(by_name, key=lambda name: (-by_name[name], name))


def _where_matched(urls: pa.Array, pattern: str, change: Callable[[str], str]) -> pa.Array:
    chosen = matches(urls, pattern)
    if not chosen.any():
        return urls
    changed = pa.array(map(change, urls.filter(chosen).to_pylist()), urls.type)
    return pc.replace_with_mask(urls, pa.array(chosen), changed)


def _with_plain_escapes(url: str) -> str:
    url = _RESERVED_ESCAPE.sub(lambda escape: f"%25{escape[0][1:].upper()}", url)
    return unquote(url, errors="backslashreplace")


def _without_dot_segments(url: str) -> str:
    path, mark, query = url.partition("?")
    return posixpath.normpath(path) + mark + query


def _with_hosts_as_in(known: pa.Array, urls: pa.Array) -> pa.Array:
    """A server logs paths and a site's own exports hold whole URLs, or the other way round.

    So where most known ids are paths, the site's URLs lose their host. Where most have a host, paths gain it.
    """
    sites = _sites(known).drop_null()
    if not len(sites):
        return urls
    site, names = distinct(sites)
    pages = np.bincount(site)
    if 2 * pages.max() <= len(known):
        return urls
    if main_site := names[pages.argmax()].as_py():
        is_path = matches(urls, "^/([^/]|$)")
        return pc.if_else(is_path, pc.binary_join_element_wise(main_site, urls, ""), urls)
    paths = pc.replace_substring_regex(urls, f"^(?:{_ORIGIN}/?|{BARE_HOST}/)", "/")
    # Of several hosts, one that has none of the known pages is another site. Every site has a home page.
    pages = pc.utf8_rtrim(paths, "/")
    is_evidence = pc.and_(pc.is_in(pages, pc.utf8_rtrim(known, "/")), pc.not_equal(pages, ""))
    hosts = _sites(urls)
    own_hosts = hosts.filter(pc.and_(is_evidence, pc.not_equal(hosts, "")))
    return pc.if_else(pc.is_in(hosts, own_hosts), paths, urls) if len(own_hosts) else paths


def _sites(ids: pa.Array) -> pa.Array:
    """Each URL's scheme and host: empty for a path, and null for any other id."""
    return pc.extract_regex(ids, f"^(?P<site>{_ORIGIN}|{BARE_HOST}|)(?:/|$)").flatten()[0]


def _are_pages_named_like_files(urls: pa.Array, views: np.ndarray) -> np.ndarray:
    """`/wiki/Node.js` is a page if its folder holds mostly pages with bare names.

    A script that those pages load would have nearly as many views as they have, so it may have only half.
    """
    folder = distinct(pc.replace_substring_regex(urls, r"(?s)[^/?#]*([?#].*)?$", ""))[0]
    is_bare_page = ~matches(urls, ASSET) & ~matches(urls, f"{_SERVED_SUFFIX}$")
    holds_pages = 2 * np.bincount(folder, is_bare_page) > np.bincount(folder)
    page_views = np.bincount(folder, views * is_bare_page)
    return matches(urls, NAME_LIKE_A_FILE) & holds_pages[folder] & (2 * views <= page_views[folder])


def _without_values(parameters: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each parameter as `name=`, and whether it is one that may name the page."""
    parts = pc.split_pattern(parameters, "=", max_splits=1)
    codes, names = distinct(pc.list_element(parts, 0))
    lower = pc.utf8_lower(names)
    tracks = is_among(lower, TRACKING_NAMES) | matches(lower, f"^{TRACKING_PREFIX}")
    undecided = pc.and_not(pc.not_equal(parameters, ""), tracks[codes])
    # Without a value, or with Base64's padding for one, the name is itself a value.
    is_padded = pc.and_(pc.ends_with(parameters, "=="), pc.equal(pc.count_substring(parameters, "="), 2))
    has_value = pc.and_not(pc.equal(pc.list_value_length(parts), 2), is_padded)
    is_name = pc.and_(has_value, matches(names, _PLAIN_NAME)[codes])
    shown = pc.if_else(is_name, names.take(codes), UNNAMED)
    return pc.binary_join_element_wise(shown, "", "="), undecided


def _groups(text: pa.Array, pattern: str) -> dict[str, pa.Array]:
    """The named groups of a pattern that every text matches."""
    groups = pc.extract_regex(text, pattern)
    return {field.name: group for field, group in zip(groups.type, groups.flatten(), strict=True)}
