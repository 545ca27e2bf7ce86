"""A few dozen targets for each source: enough to fill its list at any price on bias.

A limit makes the head dearer, or the source's own category. So a shortlist has the best targets of each
kind: head or tail, and within the source's categories or outside them.
"""
