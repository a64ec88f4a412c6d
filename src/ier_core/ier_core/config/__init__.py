"""Settings: their declaration, parsing and resolution. Launch files import this package."""
