"""The layouts of well-known click logs. One entry in `_KNOWN` adds a `--format`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from itemgraph.logs.schema.columns import key

# The column that a server's log gets for its user.
VISITOR = "address and agent"


@dataclass(frozen=True)
class Layout:
    """How one kind of log is read. A role without a column name is looked for among the usual names.

    In `marks` and in the name of a column, `|` parts alternatives, of which the first that is there counts.

    Attributes:
        marks: the columns by which a header is recognised.
        positions: the columns of a file without a header.
        time: a column, or two joined by `+`.
        spare_time: the column that counts where `time` is empty.
        category_pattern: what a category looks like. Other values in its column are none.
        views: a column, and the values in it that mean a page view.
        is_servers: a web server wrote it, so its rows are requests.
        visit: the column that tells a user's visits apart. Without it, the `session_gap` does.
        batch_order: the columns that order the events of one time, from the batch to the place in it.
        session_gap: the default for that option.
        unit: what its times count.
        origin: the epoch milliseconds at time 0.
        year: when the log was taken. Rows of other years are known faults, and are skipped.
        ordered: it has no times, and its rows are in time order.
        equal_times: "order" where rows are known to be in the order of the clicks, and "shuffle" if not.
        paths: each row is one user, and its item a whole path.
        log_files: in a folder, the first of these patterns that matches anything names the log.
        category_files: in a folder, the pattern of the files that hold categories.
    """

    name: str
    marks: str = ""
    positions: str = ""
    user: str | None = None
    item: str | None = None
    time: str | None = None
    spare_time: str | None = None
    category: str | None = None
    category_pattern: str = ""
    views: tuple[str, ...] = ()
    is_servers: bool = False
    visit: str | None = None
    batch_order: tuple[str, ...] = ()
    session_gap: str | None = None
    unit: str | None = None
    origin: int = 0
    year: int | None = None
    ordered: bool = False
    equal_times: str | None = None
    paths: bool = False
    log_files: tuple[str, ...] = ()
    category_files: str | None = None


def with_visitors(layout: Layout) -> Layout:
    """For a log that knows people only by their requests, and is written as those come."""
    return replace(layout, user=VISITOR, session_gap="30m", equal_times="order")


def _positions(width: int, names: Mapping[int, str]) -> str:
    """The columns of a wide file, in which only these, numbered from 1, have names."""
    return ",".join(names.get(number, str(number)) for number in range(1, width + 1))


# What the simulator writes beside a log. These are never part of it, so leaving them out needs no note.
SIMULATOR_FILES = GROUND_TRUTH, SHOWN, SUMMARY = "ground_truth.parquet", "shown.parquet", "simulation.json"

TABLE = Layout("table")
_KNOWN = (
    Layout(
        "outbrain",
        marks="uuid,document_id,timestamp",
        user="uuid",
        item="document_id",
        time="timestamp",
        unit="ms",
        origin=1465876799998,
        log_files=(r"page_views(?!_sample)", r"events\.", r"page_views_sample"),
        category_files=r"documents_categories\.",
    ),
    Layout(
        "globo",
        marks="user_id,session_id,click_article_id,click_timestamp",
        user="user_id",
        item="click_article_id",
        time="click_timestamp",
        log_files=(r"clicks_hour_",),
    ),
    Layout(
        "eshop",
        marks="session ID,page 2 (clothing model)",
        user="session ID",
        item="page 2 (clothing model)",
        category="page 1 (main category)",
        ordered=True,
        log_files=(r"e-shop.*\.csv",),
    ),
    Layout(
        "wikispeedia",
        marks="hashedIpAddress,timestamp,path",
        positions="hashedIpAddress,timestamp,durationInSec,path",
        user="hashedIpAddress",
        item="path",
        time="timestamp",
        unit="s",
        equal_times="order",
        paths=True,
        log_files=(r"paths_",),
        category_files=r"categories\.",
    ),
    Layout(
        "otto",
        marks="session,events.aid,events.ts|session,aid,ts,type",
        user="session",
        item="events.aid|aid",
        time="events.ts|ts",
        views=("events.type|type", "clicks", "0"),
        equal_times="order",
        unit="ms",
    ),
    Layout(
        "yoochoose",
        positions="session,time,item,category",
        user="session",
        category_pattern=r"[1-9]|1[0-2]",  # 0 is none, S an offer, and a larger number a brand.
        log_files=(r"yoochoose-clicks",),
    ),
    Layout(
        "diginetica",
        marks="sessionId,itemId,timeframe,eventdate",
        user="sessionId",
        item="itemId",
        time="eventdate+timeframe",
        log_files=(r"train-item-views",),
        category_files=r"product-categories",
    ),
    Layout(
        "retailrocket",
        marks="timestamp,visitorid,event,itemid,transactionid",
        user="visitorid",
        item="itemid",
        time="timestamp",
        views=("event", "view"),
        unit="ms",
        log_files=(r"events\.",),
        category_files=r"item_properties",
    ),
    Layout(
        "taobao",
        positions="user,item,category,behaviour,time",
        views=("behaviour", "pv"),
        unit="s",
        year=2017,
        log_files=(r"userbehavior",),
    ),
    Layout(
        "rees46",
        marks="event_time,event_type,product_id,category_id,user_id,user_session",
        user="user_id",
        item="product_id",
        time="event_time",
        category="category_id",
        views=("event_type", "view"),
    ),
    Layout(
        "movielens",
        marks="userId,movieId,rating,timestamp",
        positions="userId,movieId,rating,timestamp",
        unit="s",
        log_files=(r"ratings\.", r"u\.data"),
        category_files=r"movies\.|u\.item",
    ),
    Layout(
        "recbole",
        marks="user_id:token,item_id:token|session_id:token,item_id:token",
        user="user_id:token|session_id:token",
        item="item_id:token",
        log_files=(r".*\.inter",),
        category_files=r".*\.item",
    ),
    Layout(
        "snowplow",
        marks="domain_userid,page_urlpath,collector_tstamp|domain_userid,page_urlpath,derived_tstamp",
        positions=_positions(
            131,
            {
                1: "app_id",
                2: "platform",
                4: "collector_tstamp",
                6: "event",
                13: "user_id",
                16: "domain_userid",
                18: "network_userid",
                19: "geo_country",
                30: "page_url",
                34: "page_urlhost",
                36: "page_urlpath",
                124: "domain_sessionid",
                125: "derived_tstamp",
                127: "event_name",
            },
        ),
        user="domain_userid",
        item="page_urlpath",
        time="derived_tstamp|collector_tstamp",
        spare_time="collector_tstamp",
        views=("event", "page_view"),
    ),
    with_visitors(Layout("apache", item="path", time="time|time_iso8601|msec", is_servers=True)),
    with_visitors(
        Layout("w3c", marks="c-ip,cs-uri-stem,date,time", item="path", time="date+time", is_servers=True)
    ),
    with_visitors(
        Layout("caddy", marks="request.remote_ip,request.uri,ts", item="path", time="ts", is_servers=True)
    ),
    Layout(
        "ga4",
        marks="event_date,event_name,event_timestamp,event_params"
        "|user_pseudo_id,event_timestamp,event_params"
        "|user_pseudo_id,event_timestamp,page_location"
        "|user_pseudo_id,event_timestamp,event_params.page_location",
        user="user_pseudo_id",
        item="page_location|event_params.page_location.string_value|event_params.page_location",
        time="event_timestamp",
        visit="ga_session_id|event_params.ga_session_id.int_value|event_params.ga_session_id",
        session_gap="30m",
        batch_order=("batch_page_id", "batch_ordering_id", "batch_event_index"),
        views=("event_name", "page_view"),
        unit="us",
    ),
    Layout(
        "mind",
        marks="impression,user,time,history,impressions",
        positions="impression,user,time,history,impressions",
        user="user",
        item="history and clicks",
        time="click times",
        equal_times="shuffle",
        log_files=(r"behaviors\.",),
        category_files=r"news\.",
    ),
    Layout("sequences", user="each line", item="its words", ordered=True),
)
LAYOUTS = {layout.name: layout for layout in (*_KNOWN, TABLE)}


def recognised(names: Sequence[str]) -> Layout:
    """The layout whose marks these columns have."""
    present = set(map(_typed_key, names))
    for layout in _KNOWN:
        for marks in filter(None, layout.marks.split("|")):
            if set(map(_typed_key, marks.split(","))) <= present:
                return layout
    return TABLE


def _typed_key(name: str) -> str:
    """A key in which RecBole's types still count."""
    return key(name.replace(":", " "))
