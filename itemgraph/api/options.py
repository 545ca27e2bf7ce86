"""The groups of options that each job takes, as keywords and as flags, in the order of its `--help`."""

from itemgraph.common.options import RunOptions, SeedOptions
from itemgraph.comparison.options import CompareOptions, GroupOptions
from itemgraph.evaluation.options import AuditOptions, MetricOptions
from itemgraph.graph.options import GraphOptions, ItemOptions
from itemgraph.logs.options import ReadOptions
from itemgraph.report.options import ExploreOptions, ReportOptions, TitleOptions
from itemgraph.serving.options import FillOptions, RuleOptions
from itemgraph.similarity.options import CandidateOptions, LengthOptions, ListOptions
from itemgraph.tuning.options import AimOptions, TuneOptions

SOURCE = (SeedOptions, ReadOptions, GraphOptions, RunOptions)

AUDIT = (AuditOptions, ListOptions, ReportOptions, *SOURCE)
COMPARE = (GroupOptions, CompareOptions, ListOptions, ReportOptions, *SOURCE)
EVALUATE = (MetricOptions, *SOURCE)
EXPLORE = (ExploreOptions, ListOptions, *SOURCE)
ITEMS = (ItemOptions, LengthOptions, ListOptions, *SOURCE)
RECOMMEND = (LengthOptions, ListOptions, RuleOptions, FillOptions, *SOURCE)
EXPLAIN = (*RECOMMEND, TitleOptions)
TUNE = (TuneOptions, AimOptions, RuleOptions, CandidateOptions, ReportOptions, *SOURCE)
