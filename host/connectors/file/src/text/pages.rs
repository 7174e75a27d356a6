//! The code pages of DOS and of mainframes, which the web's standard leaves out.

/// Each page's number, and the characters of its bytes. A page of 128 has ASCII below them.
pub(super) const PAGES: [(u16, &str); 5] =
    [(437, DOS_US), (850, DOS_WESTERN), (37, EBCDIC_US), (500, EBCDIC_WORLD), (1140, EBCDIC_EURO)];

const DOS_US: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτ\
    ΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}";

const DOS_WESTERN: &str = "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþ\
    ÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}";

const EBCDIC_US: &str = "\x00\x01\x02\x03\u{9c}\x09\u{86}\x7f\u{97}\u{8d}\u{8e}\x0b\x0c\x0d\x0e\x0f\x10\x11\x12\x13\u{9d}\u{85}\
    \x08\u{87}\x18\x19\u{92}\u{8f}\x1c\x1d\x1e\x1f\u{80}\u{81}\u{82}\u{83}\u{84}\x0a\x17\x1b\u{88}\u{89}\
    \u{8a}\u{8b}\u{8c}\x05\x06\x07\u{90}\u{91}\x16\u{93}\u{94}\u{95}\u{96}\x04\u{98}\u{99}\u{9a}\u{9b}\x14\
    \x15\u{9e}\x1a\x20\u{a0}âäàáãåçñ¢.<(+|&éêëèíîïìß!$*);¬-/ÂÄÀÁÃÅÇÑ¦,%_>?øÉÊËÈÍÎÏÌ`:#@'=\"Øabcdefghi«»ðýþ±°\
    jklmnopqrªºæ¸Æ¤µ~stuvwxyz¡¿ÐÝÞ®^£¥·©§¶¼½¾[]¯¨´×{ABCDEFGHI\u{ad}ôöòóõ}JKLMNOPQR¹ûüùúÿ\\÷STUVWXYZ²ÔÖÒÓÕ012\
    3456789³ÛÜÙÚ\u{9f}";

const EBCDIC_WORLD: &str = "\x00\x01\x02\x03\u{9c}\x09\u{86}\x7f\u{97}\u{8d}\u{8e}\x0b\x0c\x0d\x0e\x0f\x10\x11\x12\x13\u{9d}\u{85}\
    \x08\u{87}\x18\x19\u{92}\u{8f}\x1c\x1d\x1e\x1f\u{80}\u{81}\u{82}\u{83}\u{84}\x0a\x17\x1b\u{88}\u{89}\
    \u{8a}\u{8b}\u{8c}\x05\x06\x07\u{90}\u{91}\x16\u{93}\u{94}\u{95}\u{96}\x04\u{98}\u{99}\u{9a}\u{9b}\x14\
    \x15\u{9e}\x1a\x20\u{a0}âäàáãåçñ[.<(+!&éêëèíîïìß]$*);^-/ÂÄÀÁÃÅÇÑ¦,%_>?øÉÊËÈÍÎÏÌ`:#@'=\"Øabcdefghi«»ðýþ±°\
    jklmnopqrªºæ¸Æ¤µ~stuvwxyz¡¿ÐÝÞ®¢£¥·©§¶¼½¾¬|¯¨´×{ABCDEFGHI\u{ad}ôöòóõ}JKLMNOPQR¹ûüùúÿ\\÷STUVWXYZ²ÔÖÒÓÕ012\
    3456789³ÛÜÙÚ\u{9f}";

const EBCDIC_EURO: &str = "\x00\x01\x02\x03\u{9c}\x09\u{86}\x7f\u{97}\u{8d}\u{8e}\x0b\x0c\x0d\x0e\x0f\x10\x11\x12\x13\u{9d}\u{85}\
    \x08\u{87}\x18\x19\u{92}\u{8f}\x1c\x1d\x1e\x1f\u{80}\u{81}\u{82}\u{83}\u{84}\x0a\x17\x1b\u{88}\u{89}\
    \u{8a}\u{8b}\u{8c}\x05\x06\x07\u{90}\u{91}\x16\u{93}\u{94}\u{95}\u{96}\x04\u{98}\u{99}\u{9a}\u{9b}\x14\
    \x15\u{9e}\x1a\x20\u{a0}âäàáãåçñ¢.<(+|&éêëèíîïìß!$*);¬-/ÂÄÀÁÃÅÇÑ¦,%_>?øÉÊËÈÍÎÏÌ`:#@'=\"Øabcdefghi«»ðýþ±°\
    jklmnopqrªºæ¸Æ€µ~stuvwxyz¡¿ÐÝÞ®^£¥·©§¶¼½¾[]¯¨´×{ABCDEFGHI\u{ad}ôöòóõ}JKLMNOPQR¹ûüùúÿ\\÷STUVWXYZ²ÔÖÒÓÕ012\
    3456789³ÛÜÙÚ\u{9f}";
