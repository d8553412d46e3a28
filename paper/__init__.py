"""The tables and figures of Yu, Xu and Cao (2021), made again."""
