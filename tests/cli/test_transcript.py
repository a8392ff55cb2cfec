from gpuaas.cli.transcript import Screen, Transcript
from gpuaas.client import Output


def test_a_terminal_gets_colours_but_no_other_escape_wherever_the_stream_is_cut():
    data = "\x1b[1;31mé\x1b[0m\r\x1b[K\x1b]52;c;eA==\x07\x1b[6n\x9b\n".encode()
    expected = "\x1b[1;31mé\x1b[0m\r\x1b[K\\x1b]52;c;eA==\\x07\\x1b[6n\\x9b\n".encode()
    for cut in range(len(data)):
        screen = Screen()
        assert screen(data[:cut]) + screen(data[cut:]) == expected


def test_a_pipe_gets_one_ranks_very_bytes(capsysbinary):
    with Transcript(prefixed=False) as written:
        written.add(Output(0, 9, bytes(range(256)), dropped_bytes=9))
    out, err = capsysbinary.readouterr()
    assert out == bytes(range(256))
    assert b"9 bytes of rank 0's log are no longer kept" in err


def test_ranks_never_break_into_each_others_lines(capsysbinary):
    with Transcript(prefixed=True) as written:
        for rank, data in [(0, b"lo"), (1, b"a\r"), (0, b"ss\nend"), (1, b"\n10%\r20%\r\n")]:
            written.add(Output(rank, 0, data, 0))
    assert capsysbinary.readouterr().out == b"[0] loss\n[1] a\r\n[1] 10%\r[1] 20%\r\n[0] end\n"
