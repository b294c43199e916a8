"""What the heading of a column may say about its values. Headings are weaker evidence than the values themselves.

The lists have lower-case words, parted by spaces. The patterns are searched for in a heading's `as_words`.
"""

import re

from spark_profiler.parsing.number_forms import words_in

ADDRESS = "address addr adresse adres street strasse direccion"
COMPANY = "company firm firma business organisation organization org employer supplier vendor manufacturer"
COORDINATE = "coordinate coordinates coord coords latlon latlng latlong geo gps location position point lat"
DATE = "date dob birth birthday birthdate born day datum fecha"
EMAIL = "email mail"
HOUSE_NUMBER = "no nr num number numero hausnummer unit building"
LATITUDE = "lat latitude geolat breite breitengrad latitud"
LONGITUDE = "lon lng long longitude geolon geolong laengengrad longitud"
PHONE = "phone phonenumber telephone tel telefon telefono mobile cell cellphone fax msisdn"

# These numbers label a thing and do not measure it: the next size is another product, and the next unit another flat.
LABEL = "size model generation gen grade"
MAYBE_LABEL = "unit volume area value"  # A volume may be a book's, and an area a phone's.

_PEOPLE = "person contact patient employee student applicant passenger guest voter physician"
_BEFORE_NAME = f"first last given family middle maiden full sur fore nick f l vor nach {_PEOPLE}"
PERSON = f"first last given family prenom apellido apellidos {_PEOPLE} {_BEFORE_NAME.replace(' ', 'name ')}name"
"""The last two words of a heading, run together, are looked up in this."""
PART_OF_NAME = "surname forename"
MAYBE_PERSON = "name nom nombre nome naam navn namn customer client member holder owner buyer donor author kunde"

BIRTH = re.compile(r"birth|geburt|naissance|nacimiento|\b(dob|yob|born)\b")
AGE = re.compile(r"\b(age|alter|edad|idade|leeftijd|wiek)( in years| years| yrs)?$")
SURNAME = re.compile(r"\b(last|family|maiden|sur|nach|l) ?(name)?\b|apellido")
PART_OF_ADDRESS = re.compile(
    r"^(?!.*(e.?mail|web|birth|\bip\b|\bmac\b)).*(addr|adres|street|post.?(al|code)|zip|suburb|county|country|province"
    r"|\b(city|town|state|region|house|strasse|plz|ort|stadt|rue|ville|calle|ciudad)\b)"
)
STREET = re.compile(r"addr|adres|street|\b(house|strasse|rue|calle|apt|apartment|flat|suite)\b")
AREA = re.compile(r"post.?(al|code)|zip|\b(city|town)\b")
REGION = re.compile(r"county|country|province|\b(state|region)\b")
REMARK = re.compile(r"\b(category|genre|source|status|segment|industry|notes?|comments?|remarks?|url)\b")
VARIANT = re.compile(r"\b(size|colou?r|flavou?r|model|version|variant|edition|capacity|generation)\b")


def as_words(heading: str) -> str:
    """Write `DateOfBirth` and `date_of_birth` alike, as `date of birth`."""
    return " ".join(words_in(heading.replace("ß", "ss")))
