"""What happened to each kernel of a dump: the facts of `explain`, and the page of `view`."""
