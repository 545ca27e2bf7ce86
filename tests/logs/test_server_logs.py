"""Apache, nginx, IIS and CloudFront."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from crawleruseragents import CRAWLER_USER_AGENTS_DATA
from log_helpers import build, categories, frame, steps

from itemgraph import ItemgraphError
from itemgraph.logs.schema.visitors import is_robot

FIREFOX = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
SAFARI = "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 Safari/604.1"
ROBOT = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
ADDRESS = "203.0.113.9"
# What Debian's nginx 1.22 and Apache 2.4 wrote for the same few requests, and their lines of configuration.
SAMPLES = Path(__file__).parent / "server_logs"
REAL_FORMATS = json.loads((SAMPLES / "formats.json").read_text())


def line(path, time="10:00:00 +0000", address=ADDRESS, agent=FIREFOX, status=200, request=None):
    request = f"GET {path} HTTP/1.1" if request is None else request
    ending = "" if agent is None else f' "https://example.org/" "{agent}"'
    return f'{address} - - [31/Jan/2024:{time}] "{request}" {status} 512{ending}\n'


def visit(paths, **fields):
    return "".join(line(path, f"10:00:{n:02} +0000", **fields) for n, path in enumerate(paths.split()))


@pytest.mark.parametrize("agent", [FIREFOX, None, 'Say \\"hi\\" 200 \\\\', "nginx \\x22quoted\\x22"])
@pytest.mark.parametrize("address", [ADDRESS, "2001:db8::1", "host.example.org"])
def test_common_and_combined(write, address, agent):
    graph = build(write(visit("/a /b /c", address=address, agent=agent), "access.log"))
    assert (graph.log["layout"], steps(graph), graph.log["skipped"]) == ("apache", "/a>/b /b>/c", {})


def test_a_visitor_is_an_address_and_an_agent(write):
    log = visit("/a /b") + visit("/c /d", agent=SAFARI) + visit("/e /f", address="2001:db8::1")
    for line_end in ("\r\n", "\r"):
        assert steps(build(write(log.replace("\n", line_end)))) == "/a>/b /c>/d /e>/f"


def test_only_pages_that_people_got_are_kept(write):
    others = [
        *map(line, ["/site.css?v=2", "/ads.txt", "/feed.xml", "/paper.PDF"]),
        *(line("", request=odd) for odd in ["POST /x HTTP/1.1", "\\x16\\x03\\x01", "-", "", "GET"]),
        *(line("/x", status=status) for status in (301, 404, 500)),
        *(line("/x", agent=robot) for robot in (ROBOT, "curl/8.5.0")),
    ]
    path = write(line("/a") + "".join(others) + "\n" + line("/wiki/St._Louis", status=304))
    graph = build(path)
    assert steps(graph) == "/a>/wiki/St._Louis"
    assert graph.log["skipped"] == {"not_a_view": 9, "unsuccessful": 3, "robot": 2}
    assert build(path, where=["robot=true,false", "status<500"]).log["events"] == 6


def test_what_scripts_and_health_checks_ask_for_is_no_page(write):
    pages = "/wiki/Tea /wiki/Node.js /wiki/Milk /api/fs.html /apiary /feed/horses"
    others = "/static/app.js /api/comments?page=2 /wp-json/wp/v2/posts /wp-admin/admin-ajax.php /feed/"
    graph = build(write(visit(f"{others} {pages}") + visit("/a /b", agent="kube-probe/1.29")))
    assert set(graph.ids) == set(pages.split())
    assert graph.log["skipped"] == {"not_a_view": 5, "robot": 2}
    assert "/static/app.js" not in build(write(visit(f"{others} {pages}")), raw_urls=True).ids
    tracked = pages.replace("Node.js", "Node.js?utm_source=mail")
    assert set(build(write(visit(f"/static/app.js?v=2 {tracked}"))).ids) == set(pages.split())


def test_robots_are_those_of_the_list():
    examples = [agent for robot in CRAWLER_USER_AGENTS_DATA for agent in robot["instances"]]
    assert len(examples) > 1000
    # The list also holds the id of an Android build, which readers' phones have.
    assert all(is_robot(agent) != ("Build/AP3A" in agent) for agent in examples)
    assert not any(map(is_robot, [FIREFOX, SAFARI, "Mozilla/5.0 (Linux; Android 9; CUBOT P30)", "-", ""]))


def test_a_request_without_an_agent_is_a_robots_unless_none_has_one(write):
    graph = build(write(visit("/x /y", agent="-") + visit("/a /b")))
    assert (steps(graph), graph.log["skipped"]) == ("/a>/b", {"robot": 2})
    assert steps(build(write(visit("/x /y", agent="-")))) == "/x>/y"
    iis = write(IIS.replace("Screaming+Frog+SEO+Spider/20", "-"))
    assert build(iis, url_params="id").log["skipped"]["robot"] == 1


def test_time_zones_and_the_end_of_a_visit(write):
    times = ["10:00:00 +0000", "11:10:00 +0100", "05:05:00 -0500", "16:11:00 +0530"]
    path = write("".join(map(line, ["/a", "/c", "/b", "/d"], times)))
    assert steps(build(path)) == "/a>/b /b>/c"
    assert steps(build(path, session_gap="never")) == "/a>/b /b>/c /c>/d"


def test_escapes_in_a_path_are_what_a_browser_sends(write):
    assert steps(build(write(visit('/caf\\xC3\\xA9 /a\\"b')))) == "/caf%C3%A9>/a%22b"


def test_a_line_cut_off_anywhere_is_one_bad_row_that_names_nobody(write):
    last = line("/c", "10:00:05 +0000")
    for length in range(1, len(last) - 1, 7):
        path = write(visit("/a /b") + last[:length])
        with pytest.raises(ItemgraphError, match="line 3: the line is cut off") as error:
            build(path)
        assert ADDRESS not in str(error.value) and "Mozilla" not in str(error.value)
    graph = build(write(visit("/a /b") + last[:60] + last + last[:-1]), skip_bad_rows=True)
    assert (steps(graph), graph.log["skipped"]) == ("/a>/b /b>/c", {"bad_row": 1})


def test_a_bad_time_has_its_line(write):
    with pytest.raises(ItemgraphError, match="line 5: '31/Jan/2024:99"):
        build(write(visit("/a /x.png /y.png") + "\n" + line("/b", "99:00:00 +0000")))


def test_rotated_logs_are_one_log_from_the_oldest_on(write, tmp_path):
    write(gzip.compress(line("/a").encode()), "access.log.10.gz")
    write(gzip.compress(line("/b").encode()), "access.log.2.gz")
    write(line("/c"), "access.log.1")
    write(line("/d"), "access.log")
    write(b"2024/01/31 10:00:00 [error] 7#7: open() \xff failed\n", "error.log")
    assert steps(build(tmp_path)) == steps(build(tmp_path / "access.log*")) == "/a>/b /b>/c /c>/d"


def test_virtual_hosts(write):
    lines = visit("/a /a /b").splitlines(keepends=True)
    path = write("".join(f"{host}.example:443 {one}" for host, one in zip("xyx", lines, strict=True)))
    assert "--item url" in str(build(path).log["notes"])
    assert steps(build(path, where=["host=x.example:443"])) == "/a>/b"
    assert build(path, item="url").log["items"] == 3


def test_behind_a_proxy_the_forwarded_address_counts(write):
    clients = ["198.51.100.1", "198.51.100.2", "198.51.100.1, 10.0.0.1"]
    lines = visit("/a /b /c").splitlines()
    assert steps(build(write("".join(map('{} "{}"\n'.format, lines, clients))))) == "/a>/c"


def test_iis_behind_a_proxy_and_with_several_hosts(write):
    rows = ["/a x.test 198.51.100.1:5001", "/b x.test 198.51.100.2", "/c y.test 198.51.100.1,+10.0.0.2"]
    text = "#Fields: date time c-ip cs-uri-stem cs-host X-Forwarded-For\n"
    path = write(text + "".join(f"2024-01-31 10:00:0{n} 10.0.0.1 {row}\n" for n, row in enumerate(rows)))
    assert "--item url" in str(build(path).log["notes"])
    assert steps(build(path, item="url")) == "https://x.test/a>https://y.test/c"


@pytest.mark.parametrize("address", ["10.0.0.{}", "198.51.100.{}"])
def test_many_browsers_on_few_addresses_stop_the_run(write, address):
    def log(addresses, status=200):
        return "".join(
            visit("/a /b", address=address.format(n % addresses), agent=f"{FIREFOX}.{n}", status=status)
            for n in range(30)
        )

    with pytest.raises(ItemgraphError, match="likely a proxy's") as error:
        build(write(log(3)))
    assert build(write(log(3)), **dict(error.value.answers)).log["users"] == 30
    assert build(write(log(4))).log["users"] == 30
    scanner = log(1, status=404)
    assert build(write(scanner + visit("/a /b"))).log["users"] == 1


def crowd(shape, people=40):
    """Each person views /a and /b. `shape` may use the `line`, its parts, and some servers' addresses."""
    lines = []
    for n in range(2 * people):
        address = f"203.0.113.{n // 2}"
        whole = line("/b" if n % 2 else "/a", f"10:00:0{n % 2} +0000", address).rstrip()
        start, _, end = whole.partition(" 512 ")
        parts = {
            "line": whole,
            "start": start,
            "end": end,
            "rest": whole.partition(" ")[2],
            "address": address,
        }
        lines.append(shape.format(**parts, private=f"10.0.0.{n % 3}", public=f"198.51.100.{n % 3}") + "\n")
    return "".join(lines)


@pytest.mark.parametrize(
    "shape",
    [
        '{line} "{private}:80"',
        '{line} 0.004 "a b" {public}',
        '{public} {rest} "DE" xff="{address}, 10.0.0.1" 0.1',
        "{address} {private} {rest}",
        "{address}, {public} {rest}",
        "{public}:80 {line}",
    ],
)
def test_of_two_addresses_the_visitors_varies_most(write, shape):
    graph = build(write(crowd(shape)))
    assert (graph.log["users"], graph.log["transitions"]) == (40, 40)
    assert "203.0.113" not in str(graph.log)


def test_a_sites_own_servers_are_no_visitors_however_many(write):
    assert steps(build(write(crowd('{line} "{private}:80"', people=2)))) == "/a>/b /a>/b"


def test_two_addresses_that_vary_alike_are_asked_about(write):
    path = write(crowd('{line} 7 "{public}"', people=4))
    with pytest.raises(ItemgraphError, match="field 11 holds addresses too") as error:
        build(path)
    assert build(path, **dict(error.value.answers)).log["users"] == 3


@pytest.mark.parametrize(
    ("shape", "log_format"),
    [
        ("Jan 31 10:00:00 web nginx: {line}", "$prefix nginx: {start} $bytes_sent {end}"),
        ("web-1  | {line}", "$container | {start} $bytes_sent {end}"),
        ("{start} 512 0.004 {end}", "{start} $bytes_sent $request_time {end}"),
        ('{start} 512 "-" {end}', '{start} $bytes_sent "$http_x_forwarded_for" {end}'),
    ],
)
def test_another_shape_needs_its_format(write, shape, log_format):
    path = write(crowd(shape))
    with pytest.raises(ItemgraphError, match=r"none of the usual formats\. Give log_format="):
        build(path)
    start = '$remote_addr - $remote_user [$time_local] "$request" $status'
    graph = build(path, log_format=log_format.format(start=start, end='"$http_referer" "$http_user_agent"'))
    assert (graph.log["users"], graph.log["transitions"]) == (40, 40)
    with pytest.raises(ItemgraphError, match="do not fit log_format="):
        build(path, log_format="alb")


@pytest.mark.parametrize(
    "log_format",
    [
        "combined",
        """'$remote_addr - $remote_user [$time_local] ' '"$request" $status $bytes_sent';""",
        r'"%{X-Forwarded-For}i %l %u %t \"%r\" %>s %b \"%{Referer}i\"" proxy',
    ],
)
def test_a_format_may_be_a_name_or_part_of_a_line_of_configuration(write, log_format):
    log = crowd("{start} 512" if "bytes_sent" in log_format else "{line}")
    assert build(write(log), log_format=log_format).log["transitions"] == 40


@pytest.mark.parametrize("name", REAL_FORMATS)
def test_lines_that_real_servers_wrote(name):
    graph = build(SAMPLES / f"{name}.log", log_format=REAL_FORMATS[name])
    robots = "/x>/y" if "common" in name else ""
    assert steps(graph).lower() == f"/a>/caf%c3%a9 /a>/q%22z /caf%c3%a9>/b /q%22z>/b {robots}".strip()


@pytest.mark.parametrize("client", ["203.0.113.9", "2001:db8::9"])
def test_a_load_balancers_log(write, client):
    row = "h2 2024-01-31T10:00:0{0}.25Z app/x {1}:5000{0} 10.0.0.5:80 -1 0.1 0.0 {2} - 1 2 "
    row += '"GET {3} HTTP/2.0" "{4}" -\n'
    rows = [(200, "https://a.test:443/a"), (502, "https://a.test:443/x"), (200, "https://b.test:443/b")]
    path = write("".join(row.format(n, client, *one, FIREFOX) for n, one in enumerate(rows)))
    assert (steps(build(path)), steps(build(path, item="url"))) == (
        "/a>/b",
        "https://a.test/a>https://b.test/b",
    )


REQUESTS = pd.DataFrame(
    [
        (1, "GET", "/a", 200, FIREFOX),
        (2, "POST", "/x", 200, FIREFOX),
        (3, "GET", "/x", 302, FIREFOX),
        (4, "GET", "/x.pdf", 200, FIREFOX),
        (5, "GET", "/b", 304, FIREFOX),
        (6, "GET", "/x", 200, ROBOT),
    ],
    columns=["time", "method", "url", "response", "useragent"],
).assign(time=lambda rows: rows["time"] + 1_700_000_000, remote_addr=ADDRESS)


def test_a_servers_log_in_other_clothes(write):
    as_caddy = [
        {"ts": time, "user_id": "", "status": status}
        | {
            "request": {
                "remote_ip": address,
                "method": method,
                "uri": url,
                "headers": {"User-Agent": [agent]},
            }
        }
        for time, method, url, status, agent, address in REQUESTS.to_numpy().tolist()
    ]
    whole = REQUESTS.assign(request=REQUESTS["method"] + " " + REQUESTS["url"] + " HTTP/1.1")
    for source, options in (
        (write("\n".join(map(json.dumps, as_caddy)), "caddy.log"), {}),
        (write(whole.drop(columns=["method", "url"]).to_json(orient="records", lines=True), "nginx.log"), {}),
        (write(REQUESTS.to_csv(sep="\t", index=False)), {"user": "remote_addr"}),
        (REQUESTS.rename(columns={"remote_addr": "user", "url": "page"}), {}),
    ):
        graph = build(source, **options)
        assert (steps(graph), graph.log["skipped"]) == (
            "/a>/b",
            {"not_a_view": 2, "unsuccessful": 1, "robot": 1},
        )


def test_other_statuses_methods_and_agents_drop_nothing():
    log = frame("/a /b.pdf /c").assign(status=["paid", "new", "404"], method="card", agent=["-", "Ann", "Bo"])
    assert build(log).log["skipped"] == {}
    assert build(frame("A B").assign(status=404)).log["skipped"] == {}


@pytest.mark.parametrize("memory", [None, "10kB"])
def test_whoever_fetched_robots_txt_is_a_robot(write, memory):
    crawler = visit("/x /y?sort=1 /z", address="198.51.100.1") + line(
        "/robots.txt", address="198.51.100.1", status=404
    )
    path = write(visit("/a /b") + crawler)
    graph = build(path, memory=memory)
    assert (steps(graph), graph.log["skipped"]) == ("/a>/b", {"not_a_view": 1, "robot": 3})
    assert [(loss["reason"], loss["share"]) for loss in graph.log["losses"]] == [("robot", 0.6)]
    assert "--where 'robot=*' keeps them" in graph.log["losses"][0]["sentence"]
    assert steps(build(path, where="status<400")) == "/a>/b"
    assert build(path, where="robot=*", url_params="none").log["events"] == 5


def test_a_site_whose_pages_look_like_downloads_is_told_so(write):
    (loss,) = build(write(visit("/ /a /1.pdf /2.pdf /api/3 /logo.png /site.css"))).log["losses"]
    assert (loss["rows"], loss["share"], "--where 'page=*'" in loss["sentence"]) == (3, 0.6, True)


@pytest.mark.parametrize("bad", ["garbage\n", line("/c", "99:00:00 +0000")])
def test_one_line_in_a_thousand_may_be_bad(write, bad):
    good = crowd("{line}", people=250)
    graph = build(write(good + bad + good))
    assert graph.log["skipped"] == {"bad_row": 1} and "log.csv, line 501." in str(graph.log["notes"])
    with pytest.raises(ItemgraphError, match=r"line 501: .* Bad lines: 2 of 1,002"):
        build(write(good + bad + good + bad))
    with pytest.raises(ItemgraphError, match="line 1,001: the line is cut off"):
        build([write(good + good + line("/c")[:-9], "a.log"), write(good, "b.log")])


def test_bytes_that_are_no_text_are_escaped(write):
    assert steps(build(write(visit("/a /caf\u00e9").encode("latin-1")))) == "/a>/caf%E9"


def test_no_address_or_agent_is_shown(write, run):
    path = write(visit("/a /b /c"), "access.log")
    hidden = ["--where", "address!=203.0.113.7", "--where", "agent!=Firefox"]
    for command in (["inspect"], ["inspect", "--json"], ["stats", "--json"]):
        result = run(*command, path, *hidden)
        assert result.exit_code == 0
        assert not any(word in result.stdout + result.stderr for word in ("203.0.113", "Firefox"))


IIS = """#Software: Microsoft Internet Information Services 10.0
#Date: 2024-01-31 10:00:00
#Fields: date time cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status
2024-01-31 10:00:00 GET /a - 2001:db8::1 Mozilla/5.0+(X11) 200
2024-01-31 10:00:01 GET /b id=1&utm_source=x 2001:db8::1 Mozilla/5.0+(X11) 200
2024-01-31 10:00:02 GET /x - 2001:db8::1 Mozilla/5.0+(X11) 404
2024-01-31 10:00:02 GET /x - 203.0.113.9 Screaming+Frog+SEO+Spider/20 200
#Date: 2024-01-31 10:00:03
#Fields: time c-ip cs-uri-stem cs(User-Agent) time-taken
10:00:03 2001:db8::1 /c Mozilla/5.0+(X11) 15
10:00:04 2001:db8::1 /"d Mozilla/5.0+(X11) 15
"""


@pytest.mark.parametrize("block_bytes", [64, 2**21])
@pytest.mark.parametrize("line_end", ["\n", " \r\n"])
def test_fields_that_change_within_a_file(write, monkeypatch, block_bytes, line_end):
    monkeypatch.setattr("itemgraph.logs.ingest.single_pass.BLOCK_BYTES", block_bytes)
    graph = build(write(IIS.replace("\n", line_end) + "\0" * 9, "u_ex240131.log"), url_params="id")
    assert (graph.log["layout"], steps(graph)) == ("w3c", '/a>/b?id=1 /b?id=1>/c /c>/"d')
    assert graph.log["skipped"] == {"unsuccessful": 1, "robot": 1}


def test_a_cut_off_w3c_line_is_one_bad_row(write):
    path = write(IIS + "10:00:05 2001:db8:")
    with pytest.raises(ItemgraphError, match="line 12: the row has 2 fields, not 5") as error:
        build(path, url_params="none")
    assert "db8" not in str(error.value)
    assert build(path, url_params="none", skip_bad_rows=True).log["skipped"]["bad_row"] == 1


def test_a_w3c_line_cut_inside_its_time_is_one_bad_row(write):
    rows = [f"{ADDRESS} /{second} 2024-01-31 10:00:0{second}" for second in range(3)]
    with pytest.raises(ItemgraphError, match="line 4: the file ends in the middle of a time"):
        build(write("#Fields: c-ip cs-uri-stem date time\n" + "\n".join(rows)[:-3]))


def test_a_folder_from_cloudfront(write, tmp_path):
    fields = "date time c-ip cs-method cs-uri-stem sc-status cs(User-Agent) sc-content-type"
    head = f"#Version: 1.0\n#Fields: {fields}\n"
    row = "2024-01-31\t10:00:0{}\t203.0.113.9\tGET\t{}\t200\t{}\t{}\n".format
    rows = {
        "a1": row(3, "/b", "Mozilla/5.0%20(X11)", "-") + row(2, "/api", "Mozilla/5.0%20(X11)", "text/json"),
        "b2": row(1, "/a", "Mozilla/5.0%20(X11)", "text/html") + row(1, "/a", "SSL%2520Labs", "text/html"),
    }
    for name, text in rows.items():
        write(gzip.compress((head + text).encode()), f"E1ABC.2024-01-31-10.{name}.gz")
    graph = build(tmp_path)
    assert (steps(graph), graph.log["skipped"]) == ("/a>/b", {"not_a_view": 1, "robot": 1})
    write(head + rows["a1"] + "cut\n", "E1ABC.2024-01-31-11.c3")
    with pytest.raises(ItemgraphError, match="c3, line 5: the row has 1 field"):
        build(tmp_path)


def test_each_servers_own_spellings_of_a_path(write):
    rows = "".join(
        f"2024-01-31 10:00:0{n} {ADDRESS} {path}\n"
        for n, path in enumerate(["/a", "/Tea%2520Pot", "/tea%2520pot"])
    )
    text = "#Fields: date time c-ip cs-uri-stem\n" + rows
    assert steps(build(write(text.replace(" ", "\t")))) == "/Tea%20Pot>/tea%20pot /a>/Tea%20Pot"
    graph = build(
        write("#Software: Microsoft Internet Information Services 10.0\n" + text), categories={"/A": "x"}
    )
    assert (steps(graph), categories(graph)) == ("/a>/Tea%2520Pot", {"/a": ["x"]})
    assert graph.positions(["/TEA%2520POT"]).tolist() == [0]


def test_a_later_fields_line_may_add_the_forwarded_address(write):
    text = "#Fields: date time c-ip cs-uri-stem\n" + f"2024-01-31 09:00:00 {ADDRESS} /x\n" * 5000
    text += "#Fields: date time c-ip cs-uri-stem cs(X-Forwarded-For)\n"
    text += "".join(f"2024-01-31 10:00:0{n} 10.0.0.1 /{n} 198.51.100.{n % 2}\n" for n in range(4))
    assert steps(build(write(text))) == "/0>/2 /1>/3"
