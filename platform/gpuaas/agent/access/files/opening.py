import errno
import os
import stat


def open_file(path: bytes, flags: int, mode: int = 0o666) -> int:
    """Only a regular file: a FIFO would block for ever, and a device is not for copying."""
    fd = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, mode)
    kind = os.fstat(fd).st_mode
    if not stat.S_ISREG(kind):
        os.close(fd)
        raise OSError(errno.EINVAL, "Is a directory" if stat.S_ISDIR(kind) else "Not a regular file")
    return fd
