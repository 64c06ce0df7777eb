"""Any text in ASCII that LaTeX sets with no package."""

# ruff: noqa: RUF001 (its tables are of letters that look alike)

import re
import unicodedata
from functools import lru_cache

from certpca.report.text import printable

FALLBACK = r"\providecommand{\certpcaletter}[1]{[U+#1]}  % a letter that LaTeX's own fonts lack"
LONGEST_WORD = 8  # narrow letters, past which a word may be broken at a sign, or at twice this anywhere
_NARROW = "abcdefghijklnopqrstuvxyz0123456789.,:-_/"


def _pairs(written: str) -> dict[str, str]:
    return {word[0]: word[1:] for word in written.split()}


_GREEK = """αalpha βbeta γgamma δdelta εvarepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi
πpi ρrho σsigma ςvarsigma τtau υupsilon φvarphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma
ΥUpsilon ΦPhi ΨPsi ΩOmega"""
_SIGNS = """≥geq ≤leq ≠neq ≈approx ±pm ×times ÷div ·cdot ∞infty →rightarrow ←leftarrow ↔leftrightarrow
↑uparrow ↓downarrow ∈in ∩cap ∪cup ∑Sigma √surd ∂partial ∆Delta
ℓell •bullet †dagger ~sim \\backslash $$ {{ }}"""
_LETTERS = (
    {letter: "\\" + letter for letter in "&%#_"}
    | {letter: rf"\ensuremath{{\{name}}}" for letter, name in _pairs(f"{_GREEK} {_SIGNS}").items()}
    | {letter: rf"\ensuremath{{{sign}}}" for letter, sign in _pairs(r"<< >> || −- °{}^\circ ′{}'").items()}
    | {letter: rf"\{name}{{}}" for letter, name in _pairs("ßss æae ÆAE œoe ŒOE øo ØO łl ŁL ıi ^^").items()}
    | _pairs("[{[} ]{]} *{*} `{`} \"{''} ‘{`} ’{'} “{``} ”{''} –{--} —{---} ‐{-}")
    | _pairs("ΑA ΒB ΕE ΖZ ΗH ΙI ΚK ΜM ΝN ΟO ΡP ΤT ΧX οo")
)
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


@lru_cache(4096)
def _letter(letter: str) -> str:
    if letter.isascii() or letter in _LETTERS:
        return _LETTERS.get(letter, letter)
    plain = unicodedata.normalize("NFKD", letter)
    base, marks = plain[0], plain[1:]
    if marks and base.isascii() and base.isalpha() and all(mark in _ACCENTS for mark in marks):
        return "".join(rf"\{_ACCENTS[mark]}{{" for mark in marks[::-1]) + base + "}" * len(marks)
    if plain != letter and all(part.isascii() or part in _LETTERS for part in plain):
        raised = {"<super>": r"\textsuperscript", "<sub>": r"\textsubscript"}
        return f"{raised.get(unicodedata.decomposition(letter).split()[0], '')}{{{latex_text(plain)}}}"
    return rf"\certpcaletter{{{ord(letter):04X}}}"


def latex_text(words: str) -> str:
    """Paths, `module:name` and other long words get places to break."""
    pieces: list[str] = []
    run = 0
    for letter in printable(unicodedata.normalize("NFC", words)):
        piece = _letter(letter)
        size = LONGEST_WORD if piece.startswith(r"\certpca") else 1 if letter in _NARROW else 2
        run = 0 if letter == " " else run + size
        if run > 2 * LONGEST_WORD or (run > LONGEST_WORD and pieces[-1][-1:] in "/:_+=" and letter.isalpha()):
            piece, run = r"\allowbreak{}" + piece, size
        pieces.append(piece)
    return re.sub(r"(?<![{-])-(?=-)", "-{}", "".join(pieces))  # --only has no dash
