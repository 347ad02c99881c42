# make bench ONLY='search unwind' runs just bench/search.py and bench/unwind.py.

.PHONY: bench
bench: all recorder
	@$(RIG_PYTHON) -m bench $(ONLY)
