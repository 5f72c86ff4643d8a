"""Reading tables as people save them.

`formats` opens a file, `columns` matches its headings to roles, and `parsing` reads the cells.
`table` joins those three, and `click_log` checks that the result is a log of clicks.
"""
