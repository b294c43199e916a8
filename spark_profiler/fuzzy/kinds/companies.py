"""Names of companies, which compare without their legal form."""

from functools import cache

import pyarrow as pa
from cleanco.termdata import terms_by_country, terms_by_type

from spark_profiler.engine.arrays import as_text
from spark_profiler.fuzzy import headings
from spark_profiler.fuzzy.kinds.kind import MOST, AsWords, Sample, Text, share_matching
from spark_profiler.fuzzy.kinds.rewriting import plain_words, replace_regex
from spark_profiler.model.value_kinds import ColumnKind
from spark_profiler.parsing.number_forms import words_in

# Most forms of two letters are rarer than the same letters as a country or a branch, as in Vodafone UK.
_SHORT_FORMS = {"ab", "ag", "as", "bv", "co", "kg", "kk", "lp", "nv", "oy", "sa", "se", "sl"}
_MORE_FORMS = {
    *("aktiengesellschaft", "aktiebolag", "kabushiki kaisha", "public limited company", "limited liability company"),
    *("pty", "pvt", "mbh", "doo", "sro", "sp z oo", "sa de cv"),
}
_ALSO_WORDS = {"ans", "asa", "coop", "dat", "ent", "etat", "fie", "sal", "sem", "sep", "teo", "unlimited", "vat"}
# These go even if a branch or a town follows them.
_NEVER_WORDS = "inc|incorporated|corp|ltd|llc|llp|plc|gmbh"
# Some countries put the form first. Two letters there may as well be initials.
_LEADING_FORMS = "ooo|oao|zao|uab|sarl|kabushiki kaisha|aktiebolaget"
_LONG_FORMS = "corporation incorporated limited company aktiengesellschaft"
# Shops seldom give their legal form. English words show that a name is no person's, and these do in other languages.
_TRADES = (
    "apotheke autohaus backerei baeckerei metzgerei gasthaus gasthof friseur kanzlei praxis gebruder sohne boulangerie"
    " boucherie pharmacie librairie coiffure societe ets freres farmacia panaderia ferreteria carniceria talleres"
    " construcciones transportes hermanos restaurante padaria ristorante trattoria osteria pasticceria panificio"
    " fratelli officina bakkerij slagerij kapsalon apotheek bouwbedrijf piekarnia apteka sklep"
)
_WITH_FORMS = 0.2


class Company(Text):
    @staticmethod
    def fits(sample: Sample) -> bool:
        heading = [word for word in words_in(sample.heading) if word != "name"]
        if heading and heading[-1] in headings.COMPANY.split():
            return sample.share(r"\pL{3}") >= MOST
        # Two letters at the end may as well be a state or someone's initials.
        with_form = rf" (?:{_legal_forms(least_letters=3)}|[bn] v|ag|bv|nv)$"
        return (
            share_matching(sample.words, rf"{with_form}|(?:^| )(?:{'|'.join(_TRADES.split())})(?: |$)") >= _WITH_FORMS
        )

    @staticmethod
    def normalise(kind: ColumnKind, values: pa.Array, as_words: AsWords) -> pa.Array:
        """`&` is a delimiter, so `and` goes too. A name keeps at least one word."""
        text = replace_regex(
            as_text(values.cast(pa.large_binary())).fill_null(""), r"\bSpA\b", "S.p.A."
        )  # It is no spa.
        words = replace_regex(as_words(text), " and ", " ")
        words = replace_regex(words, rf"^(?:{_LEADING_FORMS}) (.*\pL{{3}})", r"\1")
        words = replace_regex(words, rf"(?: (?:{_legal_forms(least_letters=2)}|{_with_a_typo(_LONG_FORMS)}))+$", "")
        words = replace_regex(words, rf"(?: (?:{_NEVER_WORDS}))+ ", " ")
        return replace_regex(words, "^the | the$", "")


def _with_a_typo(words: str) -> str:
    """A regex of these words with one letter changed, left out, added, or swapped with the next."""
    return "|".join(
        f"{word[:at]}(?:[a-z]?{word[at + 1 :]}|[a-z]{word[at:]}|{word[at : at + 2][::-1]}{word[at + 2 :]})"
        for word in words.split()
        for at in range(len(word))
    )


@cache
def _legal_forms(least_letters: int) -> str:
    """A regex of the legal forms that cleanco lists, as normalised words."""
    terms = sorted({term for table in (terms_by_type, terms_by_country) for some in table.values() for term in some})
    forms = {*plain_words(pa.array(terms)).to_pylist(), *_MORE_FORMS, *_SHORT_FORMS, *map(" ".join, _SHORT_FORMS)}
    by_letters = ((form.replace(" ", ""), form) for form in sorted(forms - _ALSO_WORDS))
    return "|".join(
        form
        for letters, form in by_letters
        if letters.isalpha() and len(letters) >= least_letters and (len(letters) > 2 or letters in _SHORT_FORMS)
    )
