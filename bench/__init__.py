"""Times Stridewise beside its rivals. docs/performance.md describes the method."""
