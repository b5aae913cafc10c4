"""The built-in worlds. `domains.loading.BUILT_IN` names them."""
