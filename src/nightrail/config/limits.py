"""How large a config may be. Each limit is tested before the work that it bounds."""

MAX_FILE_BYTES = 1_000_000
MAX_VALUES = 50_000  # with aliases expanded
CHARACTERS_PER_VALUE = 100  # long text counts as many values, so that aliases cannot multiply it
MAX_NESTING = 20
MAX_NODES = 500  # checks and panel clones included
MAX_PANEL = 50
MAX_GLOB_CHARS = 1000
MAX_REPEATS = 1000  # of a bench file
MAX_NUMBER = 10**15
MAX_ERRORS = 20

TOO_MANY_VALUES = f"there are more than {MAX_VALUES:,} values, aliases expanded."
TOO_MANY_NODES = f"the loop has more than {MAX_NODES} nodes, checks and panel clones included."
