// There are no data.
