"""The lists with the most expected clicks within limits on bias, found by putting a price on each limit.

A limit on a share is linear in the pairs that are chosen. So, at a price for each limit, every source just
takes its k best pairs by gain less price: this is the problem's Lagrangian. Cutting planes find the prices at
which the limits only just hold, and swaps then spend what is left of them. Prices never shorten a list.
"""

from itemgraph.serving.pricing.polishing import polished
from itemgraph.serving.pricing.prices import choice_by_prices
from itemgraph.serving.pricing.problem import Choice, Problem


def best_choice(problem: Problem, polish: bool = True) -> Choice:
    """The most gain within the limits; or, where they cannot be met, the nearest to them.

    Without `polish` it is quicker, and among a few dozen sources may gain a few hundredths less.
    """
    choice, most_gain = choice_by_prices(problem)
    if choice.violation or not polish:
        return choice
    return polished(problem, choice, most_gain)
