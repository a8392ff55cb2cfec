import gzip
import io
import tarfile


def entry(name, data=b"", **fields):
    member = tarfile.TarInfo(name)
    member.size = len(data)
    for field, value in fields.items():
        setattr(member, field, value)
    return member, data


def tar(*entries):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        for member, data in entries:
            archive.addfile(member, io.BytesIO(data))
    return file.getvalue()


def archive(*entries):
    return gzip.compress(tar(*entries), compresslevel=1, mtime=0)
