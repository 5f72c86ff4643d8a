"""`feedsim sensitivity`: does a choice hold in all the worlds that cannot be ruled out?"""
