.PHONY: demo
demo: all recorder
	@$(RIG_PYTHON) demo/run.py $(ONLY)
