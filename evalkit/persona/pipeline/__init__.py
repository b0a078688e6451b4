"""The pipeline that drives the three zones: prepare, review, judge."""
