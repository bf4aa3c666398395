"""Running a program under the observer: what counts as user code, its processes, its report."""
