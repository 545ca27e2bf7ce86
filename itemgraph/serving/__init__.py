"""The lists that a site serves: under the catalogue's rules, and within limits on bias."""
