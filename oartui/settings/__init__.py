"""The settings: the user's file over the site's."""
