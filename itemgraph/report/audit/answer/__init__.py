"""The first screen: which engine suits the site, in words and in one picture, and what weakens that."""
