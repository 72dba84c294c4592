"""Showing a report in a notebook: the MIME bundle, the widget, and the reports being served."""
