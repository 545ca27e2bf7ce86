"""The later sections, with the tables and figures behind the answer and the findings."""
