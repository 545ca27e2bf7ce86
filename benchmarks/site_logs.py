"""Time an Apache log and a GA4 export on their way to a graph, beside a DuckDB query that does the same.

    uv run --group peers python benchmarks/site_logs.py [--lines 5000000] [--folder DIR] [--kind NAME]...

Each run is a new process, and its time includes its imports. The two must give the same transitions.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

FILES = {"apache": "access.log", "ga4-json": "events.json", "ga4-parquet": "events.parquet"}
PAGES = 50_000
REQUESTS_OF_A_VISIT = 24

# Values are drawn by hashing the line's number. No visitor has two requests at one time, whose order DuckDB
# would leave to chance.
REQUESTS = f"""
    select line, visit,
        1706745600 + visit // 2 + (line % {REQUESTS_OF_A_VISIT}) * 9 as second,
        visit * 7919 % 150000 as visitor,
        '/articles/' || page % 40 || '/story-' || page as page,
        hash(line, 3) % 100 as draw
    from (
        select range as line, range // {REQUESTS_OF_A_VISIT} as visit,
            floor(pow({PAGES}, hash(range, 2) % 1000000 / 1e6))::int as page
        from range($lines)
    )
"""
APACHE_LINES = f"""
    select format(
        '10.{{}}.{{}}.{{}} - - [{{}} +0000] "{{}} {{}} HTTP/1.1" {{}} {{}} "https://example.org/" "{{}}"',
        visitor // 65536, visitor // 256 % 256, visitor % 256,
        strftime(make_timestamp(second * 1000000), '%d/%b/%Y:%H:%M:%S'),
        if(draw = 0, 'POST', 'GET'),
        case when draw < 40 then page when draw < 43 then page || '?utm_source=letter'
            else '/static/' || hash(line) % 500 || ['.css', '.js', '.png'][1 + line % 3] end,
        if(draw = 1, 404, 200), 200 + hash(line) % 50000,
        if(visitor % 10 = 0, 'Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)',
            'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/'
            || 100 + visitor % 31 || '.0.' || visitor % 29 || '.0 Safari/537.36'))
    from ({REQUESTS}) order by second, line
"""
GA4_EVENTS = f"""
    select '20240201' as event_date, second * 1000000 + visit % 1000000 as event_timestamp,
        if(draw < 43, 'page_view', ['scroll', 'user_engagement', 'click'][1 + line % 3]) as event_name,
        [number('ga_session_id', visit), words('page_title', 'A story about ' || page),
         number('engaged_session_event', 1),
         words('page_location', 'https://example.org' || page || if(draw < 3, '?utm_source=letter', '')),
         words('page_referrer', 'https://example.org/'), number('ga_session_number', 1 + visitor % 9)
        ] as event_params,
        null::varchar as user_id, (1000000000 + visitor) || '.1706745600' as user_pseudo_id,
        {{'category': 'desktop', 'operating_system': 'Windows', 'language': 'en-us'}} as device,
        {{'continent': 'Europe', 'country': 'Germany', 'city': 'Berlin'}} as geo,
        'WEB' as platform, second * 1000 as batch_page_id, 1 as batch_ordering_id, 0 as batch_event_index
    from ({REQUESTS})
"""
PARAMETERS = """
    create macro words(k, v) as {'key': k, 'value': {'string_value': v::varchar, 'int_value': null::bigint,
        'float_value': null::double, 'double_value': null::double}};
    create macro number(k, v) as {'key': k, 'value': {'string_value': null::varchar, 'int_value': v::bigint,
        'float_value': null::double, 'double_value': null::double}};
"""

# DuckDB is spared the list of robots and all but one rule for URLs, which these logs do not need.
APACHE_VIEWS = r"""
    select address || ' ' || agent as visitor, split_part(split_part(request, ' ', 2), '?', 1) as page,
        epoch(strptime(stamp || zone, '[%d/%b/%Y:%H:%M:%S%z]')) as moment
    from read_csv($path, delim = ' ', quote = '"', escape = '\', header = false, auto_detect = false,
        columns = {'address': 'varchar', 'ident': 'varchar', 'login': 'varchar', 'stamp': 'varchar',
            'zone': 'varchar', 'request': 'varchar', 'status': 'int', 'bytes': 'varchar',
            'referrer': 'varchar', 'agent': 'varchar'})
    where status in (200, 304) and starts_with(request, 'GET ')
        and not regexp_matches(request, '\.(css|js|png|jpe?g|gif|svg|ico|woff2?|txt|xml)[? ]')
        and not regexp_matches(agent, '[Bb]ot/|[Cc]rawler|[Ss]pider')
"""
GA4_VIEWS = """
    select user_pseudo_id as visitor, event_timestamp as moment,
        batch_page_id, batch_ordering_id, batch_event_index,
        [p.value.int_value for p in event_params if p.key = 'ga_session_id'][1] as session,
        split_part([p.value.string_value for p in event_params if p.key = 'page_location'][1], '?', 1) as page
    from {} where event_name = 'page_view'
"""
GA4_JSON = """read_json($path, format = 'newline_delimited', columns = {
    'user_pseudo_id': 'varchar', 'event_timestamp': 'bigint', 'event_name': 'varchar',
    'event_params': 'struct(key varchar, value struct(string_value varchar, int_value bigint))[]',
    'batch_page_id': 'bigint', 'batch_ordering_id': 'bigint', 'batch_event_index': 'bigint'})"""
TRANSITIONS = """
    select source, page as target, count(*) as count from (
        select page, lag(page) over trail as source, {step} - lag({step}) over trail as step
        from ({views}) window trail as (partition by visitor order by {order})
    ) where source != page and {linked} group by all
"""
IN_SESSIONS = {
    "order": "moment, batch_page_id, batch_ordering_id, batch_event_index, page",
    "step": "session",
    "linked": "step = 0",
}
QUERIES = {
    "apache": TRANSITIONS.format(views=APACHE_VIEWS, order="moment", step="moment", linked="step <= 1800"),
    "ga4-json": TRANSITIONS.format(views=GA4_VIEWS.format(GA4_JSON), **IN_SESSIONS),
    "ga4-parquet": TRANSITIONS.format(views=GA4_VIEWS.format("read_parquet($path)"), **IN_SESSIONS),
}


def make(kind, path, lines):
    import duckdb

    connection = duckdb.connect()
    connection.execute("set enable_progress_bar = false")
    connection.execute(PARAMETERS)
    rows, how = {
        "apache": (APACHE_LINES, "format csv, header false, quote '', escape '', delimiter '|'"),
        "ga4-json": (GA4_EVENTS, "format json"),
        "ga4-parquet": (GA4_EVENTS, "format parquet"),
    }[kind]
    connection.execute(f"copy ({rows.replace('$lines', str(lines))}) to $path ({how})", {"path": path})


def by_itemgraph(kind, path, threads):
    import itemgraph

    graph = itemgraph.build_graph(path, threads=threads)
    yield
    moves = graph.moves.tocoo()
    yield zip(graph.ids[moves.row], graph.ids[moves.col], moves.data.tolist(), strict=True)


def by_duckdb(kind, path, threads):
    import duckdb

    connection = duckdb.connect(config={"threads": threads})
    connection.execute("set enable_progress_bar = false")
    connection.execute(f"create table transitions as {QUERIES[kind]}", {"path": path})
    yield
    yield connection.execute("from transitions").fetchall()


CONTENDERS = {"itemgraph": by_itemgraph, "duckdb": by_duckdb}


def contend(name, kind, path, threads):
    """Print the cost of the work, up to the contender's first `yield`, and a digest of its transitions."""
    steps = CONTENDERS[name](kind, path, int(threads))
    began = time.perf_counter()
    next(steps)
    cost = {"wall": time.perf_counter() - began, "cpu": time.process_time()}
    cost["peak"] = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    cost["digest"] = hashlib.sha256(repr(sorted(next(steps))).encode()).hexdigest()
    print(json.dumps(cost))


def measured(*arguments):
    command = [sys.executable, __file__, "contend", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1])


def compare(kind, path, threads, repeats):
    runs = {name: [] for name in CONTENDERS}
    for _ in range(repeats):
        for name in CONTENDERS:
            runs[name].append(measured(name, kind, path, threads))
    if len({run["digest"] for own in runs.values() for run in own}) > 1:
        sys.exit(f"{kind}: the transitions differ.")
    for name, own in runs.items():
        wall, cpu, peak = (median(run[figure] for run in own) for figure in ("wall", "cpu", "peak"))
        print(
            f"{kind:12} {path.stat().st_size / 1e6:6,.0f} MB  {name:10} {wall:6.2f} s  "
            f"{cpu:6.2f} CPU s  {peak / 1e6:6,.0f} MB at peak",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--lines", type=int, default=5_000_000)
    parser.add_argument("--kind", action="append", choices=FILES)
    parser.add_argument("--folder", type=Path, help="where the logs are kept between runs")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        for kind in options.kind or FILES:
            path = folder / f"{options.lines}-{FILES[kind]}"
            small = Path(scratch, FILES[kind])
            make(kind, str(small), 1000)
            measured("itemgraph", kind, small, 1)  # Compiles the kernels.
            if not path.exists():
                make(kind, str(path), options.lines)
            compare(kind, path, options.threads, options.repeats)


if __name__ == "__main__":
    if sys.argv[1:2] == ["contend"]:
        contend(*sys.argv[2:])
    else:
        main()
