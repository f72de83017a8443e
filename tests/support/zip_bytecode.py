"""A sandbox's sitecustomize.py in tests. It keeps the bytecode of what Python imports from a zip file.

Ansible sends each module as a zip file of sources, and compiling those again would be most of each call's time.
Benchmarks run without this.
"""

import _imp
import marshal
import os
import zipimport

FOLDER = f"/dev/shm/bytecode-{os.geteuid()}"


def compile_or_load(source, filename, mode, **options):
    path = f"{FOLDER}/{_imp.source_hash(0, source).hex()}"
    if os.path.exists(path):
        with open(path, "rb") as file:
            code = marshal.loads(file.read())
        _imp._fix_co_filename(code, filename)
        return code
    code = compile(source, filename, mode, **options)
    os.makedirs(FOLDER, exist_ok=True)
    with open(f"{path}.{os.getpid()}", "wb") as file:
        file.write(marshal.dumps(code))
    os.rename(file.name, path)
    return code


zipimport.compile = compile_or_load
