def write(runs, folder):
    pass
