"""Measuring a reviewer model on labelled cases."""
