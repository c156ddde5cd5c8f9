from delta_core.base.text import decode, escape_controls, escape_invisible


def test_controls_are_shown_and_not_obeyed():
    assert escape_controls("a\x1b[2J\rb\x9b\u202e\r\n\tc") == "a␛[2J␍b<U+009B><U+202E>\n\tc"


def test_invisible_characters_are_revealed_only_where_the_user_decides():
    assert escape_controls("rm\u200b x") == "rm\u200b x"
    assert escape_invisible("rm\u200b x\r\n") == "rm<U+200B> x␍\n"


def test_a_stray_zero_byte_does_not_make_a_file_utf_16():
    assert decode(b"- Never print.\x00\n- Add tests.\n") == "- Never print.\x00\n- Add tests.\n"
