"""Fitting a SQL Server query into the subquery that Spark makes of it."""

from sqlglot import Dialect, Token, TokenType
from sqlglot.errors import TokenError

from spark_profiler.model.errors import RequestError


def split_query(query: str) -> tuple[str, str]:
    """The WITH clause, which must stand before Spark's own SELECT, and the rest in a form that a subquery allows."""
    try:
        tokens = _outside_brackets(Dialect.get_or_raise("tsql").tokenize(query))
    except TokenError:
        return "", query  # The server says best what is wrong with it.
    tokens = [token for token in tokens if token.token_type is not TokenType.SEMICOLON]
    if not tokens:
        return "", query
    if tokens[0].text.upper() in ("EXEC", "EXECUTE"):
        raise RequestError(
            "Spark cannot read the result of a procedure; pass its SELECT as the query, or put its rows in a table."
        )
    kinds = [token.token_type for token in tokens]
    first = kinds.index(TokenType.SELECT) if kinds[0] is TokenType.WITH and TokenType.SELECT in kinds else 0
    clause, select = query[tokens[0].start : tokens[first].start], query[tokens[first].start : tokens[-1].end + 1]
    if TokenType.ORDER_BY in kinds and not {TokenType.TOP, TokenType.OFFSET, TokenType.FOR} & set(kinds):
        select += " OFFSET 0 ROWS"  # A subquery may be ordered only if it has one of those.
    return clause, select


def _outside_brackets(tokens: list[Token]) -> list[Token]:
    """The tokens that no brackets enclose, with the outermost brackets themselves."""
    outside, depth = [], 0
    for token in tokens:
        if token.token_type is TokenType.R_PAREN:
            depth -= 1
        if depth <= 0:
            outside.append(token)
        if token.token_type is TokenType.L_PAREN:
            depth += 1
    return outside
