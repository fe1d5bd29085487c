import errno
import os

import pytest

from ensemblekit.support.atomic import atomic_write


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_failed_write_leaves_the_earlier_file_and_no_litter(tmp_path, failure):
    (path := tmp_path / "model.ek").write_bytes(b"earlier")
    with pytest.raises(type(failure)), atomic_write(path) as file:
        file.write(b"later")
        file.flush()
        assert path.read_bytes() == b"earlier"  # what a kill at this moment would leave
        raise failure
    assert [found.read_bytes() for found in tmp_path.iterdir()] == [b"earlier"]


def test_an_error_names_the_path_that_was_asked_for(tmp_path):
    with (
        pytest.raises(FileNotFoundError, match=r"model\.ek"),
        atomic_write(tmp_path / "a/model.ek"),
    ):
        pass


@pytest.mark.skipif(os.name != "posix", reason="needs links, modes and named pipes")
class TestSpecialFiles:
    def test_a_link_and_a_private_mode_are_kept(self, tmp_path):
        (target := tmp_path / "target").touch(mode=0o600)
        (link := tmp_path / "link").symlink_to(target)
        with atomic_write(link) as file:
            file.write(b"new")
        assert link.is_symlink() and target.read_bytes() == b"new"
        assert target.stat().st_mode & 0o777 == 0o600

    def test_a_pipe_is_written_to_and_not_replaced(self, tmp_path):
        os.mkfifo(pipe := tmp_path / "pipe")
        with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            with atomic_write(pipe) as file:
                file.write(b"new")
            assert reader.read() == b"new" and pipe.is_fifo()
