"""The summary that needs no viewer: the headline, as text and as static HTML."""
