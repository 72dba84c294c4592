"""Compilations: their log, why each happened, and XLA's passes."""
