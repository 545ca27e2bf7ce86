"""URLs and paths as items: which spellings are one page, and what is dropped so that none names a person."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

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
from itemgraph.logs.privacy import PLACEHOLDER, without_secrets

# Parameters that say how a visitor came, never which page it is.
TRACKING_PREFIXES = ("utm_", "mtm_", "pk_", "hsa_", "_hs", "__hs", "mc_", "gad_", "oly_", "vero_", "_branch_")
TRACKING_NAMES = (
    *("gclid", "gclsrc", "gbraid", "wbraid", "dclid", "srsltid", "_ga", "_gl", "_gac"),
    *("fbclid", "igshid", "igsh", "mibextid", "msclkid", "twclid", "ttclid", "yclid", "ysclid"),
    *("li_fat_id", "epik", "rdt_cid", "irclickid", "cjevent", "mkt_tok", "_kx", "s_kwcid", "ef_id"),
)
ASSET_SUFFIXES = {
    "images": "png jpg jpeg gif webp avif svg ico bmp tif tiff xbm",
    "styles": "css css.map",
    "scripts": "js mjs js.map",
    "fonts": "woff woff2 ttf otf eot",
}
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
    r"(?:(?P<route>#[/!][^?#]*)(?:\?(?P<route_query>[^#]*))?)?"
)
_LOGIN = rf"^({_SCHEME}?//)[^/?#]*@"
_PLAIN_NAME = r"^(?:[A-Za-z_.\-\[\]]|%5[BD]){1,40}\d{0,2}$"
_HOST = r"(?is)^(?:https?:)?(?P<host>//[^/?#]*)?(?P<rest>.*)"
_ORIGIN = r"(?i:https?:)?//[^/?#]+"
_ASSET = (
    rf"(?i)^(?:/|https?://[^/]*/)[^?#]*\.(?:{'|'.join(' '.join(ASSET_SUFFIXES.values()).split())})(?:\?|$)"
)


@dataclass(frozen=True)
class UrlRules:
    """How a log's URLs are read. Ids that are no URLs are never changed.

    Attributes:
        raw: keep every id as it is written.
        params: the parameters that name a page, in lower case, or None if the user has not said.
    """

    raw: bool = False
    params: tuple[str, ...] | None = None

    @classmethod
    def of(cls, url_params: Any, raw_urls: bool) -> Self:
        """From the options. `url_params` is "none", or names in a list or between commas."""
        if url_params is None:
            return cls(raw_urls)
        listed = url_params if pd.api.types.is_list_like(url_params) else str(url_params).split(",")
        names = {str(name).strip().lower() for name in listed}
        return cls(raw_urls, tuple(sorted(names - {"", "none"})))

    @classmethod
    def recorded_in(cls, description: Mapping[str, Any]) -> Self:
        """The rules that a log was read by. One that records none has its ids as they were written."""
        if "url_params" not in description:
            return cls(raw=True)
        return cls(params=tuple(description["url_params"]))

    def cleaned(self, ids: Any) -> pa.Array:
        """Without anchors, logins, emails, tokens, and the parameters that name no page.

        >>> UrlRules(params=("id",)).cleaned(["/p?utm_source=x&id=7&to=ann#top", "why?"]).to_pylist()
        ['/p?id=7', 'why?']
        """
        ids = as_arrow(ids)
        if not self._may_hold(ids, _URL_MARKS):
            return ids
        rows, written = distinct(trimmed(ids))
        is_url = matches(written, _URL)
        urls = written.filter(is_url)
        if holds_any_byte(urls, b"@"):
            urls = pc.replace_substring_regex(urls, _LOGIN, r"\1")
        if holds_any_byte(urls, b"?#"):
            urls = self._shortened(urls, keep_undecided=False)
        cleaned = pc.replace_with_mask(written, pa.array(is_url), without_secrets(urls))
        return ids if cleaned.equals(written) else cleaned.take(rows)

    def redacted(self, ids: Any) -> pa.Array:
        """The part of `cleaned` that each row needs, lest every click id count as an item of its own.

        A parameter that may yet name the page leaves its name, for `undecided_names`.

        >>> UrlRules().redacted(["/p?utm_source=x&id=7"]).to_pylist()
        ['/p?id=']
        """
        ids = as_arrow(ids)
        if not self._may_hold(ids, b"?"):
            return ids
        has_query = pa.array(hold_byte(ids, b"?"))
        rows, written = distinct(trimmed(ids.filter(has_query)))
        shortened = self._shortened(written, keep_undecided=self.params is None)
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
        assets = matches(cleaned, _ASSET)
        if not matches(cleaned.filter(assets), NAME_LIKE_A_FILE).any():
            return assets
        rows, urls = distinct(cleaned)
        return assets & ~_are_pages_named_like_files(urls, np.bincount(rows, events))[rows]

    def pages(self, cleaned: pa.Array) -> pa.Array:
        """A key that all spellings of a page share: no scheme, no last slash, and the host in lower case.

        >>> UrlRules().pages(pa.array(["HTTPS://Shop.example/A/", "/"])).to_pylist()
        ['//shop.example/A', '/']
        """
        is_url = self.are_urls(cleaned)
        if not is_url.any():
            return cleaned
        urls = pc.replace_substring_regex(cleaned.filter(is_url), f"^({BARE_HOST}/)", r"//\1")
        parts = _groups(urls, _HOST)
        host = pc.replace_substring_regex(pc.utf8_lower(parts["host"]), r":(80|443)$", "")
        rest = pc.replace_substring_regex(parts["rest"], r"#[/!]+$", "")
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
        cleaned = self.cleaned(written)
        known = trimmed(known_ids)
        known_pages = self.pages(known)
        is_known = locate(known_pages, self.pages(cleaned)) >= 0
        if not is_known.all():
            cleaned = pc.if_else(is_known, cleaned, _with_hosts_as_in(known, cleaned))
        new = cleaned.sort()
        pages = pa.concat_arrays([known_pages, self.pages(new)])
        respelled = pa.concat_arrays([known, new]).take(locate(pages, self.pages(cleaned)))
        return pc.if_else(self.are_urls(written)[rows], respelled.take(rows), ids)

    def _may_hold(self, ids: pa.Array, marks: bytes) -> bool:
        """A quick look that spares most logs all further work."""
        return not self.raw and is_text(ids) and holds_any_byte(ids, marks)

    def _shortened(self, urls: pa.Array, keep_undecided: bool) -> pa.Array:
        """The path and the route, each with what is kept of its query."""
        parts = _groups(urls, _PARTS)
        query = self._query(parts["query"], keep_undecided)
        route_query = self._query(parts["route_query"], keep_undecided)
        return pc.binary_join_element_wise(parts["path"], query, parts["route"], route_query, "")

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
    is_bare_page = ~matches(urls, _ASSET) & ~matches(urls, f"{_SERVED_SUFFIX}$")
    holds_pages = 2 * np.bincount(folder, is_bare_page) > np.bincount(folder)
    page_views = np.bincount(folder, views * is_bare_page)
    return matches(urls, NAME_LIKE_A_FILE) & holds_pages[folder] & (2 * views <= page_views[folder])


def _without_values(parameters: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each parameter as `name=`, and whether it is one that may name the page."""
    parts = pc.split_pattern(parameters, "=", max_splits=1)
    codes, names = distinct(pc.list_element(parts, 0))
    lower = pc.utf8_lower(names)
    tracks = is_among(lower, TRACKING_NAMES) | matches(lower, f"^({'|'.join(TRACKING_PREFIXES)})")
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
