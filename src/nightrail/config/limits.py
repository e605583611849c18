"""How large a config may be. Each limit is tested before the work that it bounds."""

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 50_000  # with aliases expanded
CHARACTERS_PER_VALUE = 100  # long text counts as many values, so that aliases cannot multiply it
MAX_NESTING = 20
MAX_NODES = 500  # checks and panel clones included
MAX_PANEL = 50
MAX_NUMBER = 10**15
MAX_ERRORS = 20
