import half


def double():
    return half.VALUE * 2
