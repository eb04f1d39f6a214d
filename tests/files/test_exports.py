"""The layouts of well-known exports, with made-up rows."""

import pytest

from likewise.core.errors import InputError
from likewise.core.files.events import read_events

DAY = 1_584_662_400  # 20 March 2020
RATED = [("u", "i", "rating", 4, DAY)]
EXPORTS = {
    "MovieLens": (f"userId,movieId,rating,timestamp\nu,i,4.0,{DAY}\n", RATED),
    "Amazon 2014": (
        '{"reviewerID": "u", "asin": "i", "reviewerName": "Al", "helpful": [0, 0], "overall": 4.0, '
        f'"unixReviewTime": {DAY}, "reviewTime": "03 20, 2020"}}\n',
        RATED,
    ),
    "Amazon 2023": (
        f'{{"rating": 4.0, "title": "Nice", "asin": "i", "parent_asin": "p", "user_id": "u", "timestamp": {DAY}000}}',
        RATED,
    ),
    "Amazon TSV": (
        "marketplace\tcustomer_id\treview_id\tproduct_id\tproduct_title\tstar_rating\treview_date\n"
        'US\tu\tR1\ti\t"Weird" Al\t4\t2020-03-20\n',
        RATED,
    ),
    "Yelp": ('{"review_id":"r","user_id":"u","business_id":"i","stars":4,"date":"2020-03-20 00:00:00"}', RATED),
    "Goodreads": ('{"user_id":"u","book_id":"i","rating":4,"date_added":"Thu Mar 19 17:00:00 -0700 2020"}', RATED),
    "RecBole": (f"user_id:token\titem_id:token\trating:float\ttimestamp:float\nu\ti\t4\t{DAY}\n", RATED),
    "Book-Crossing": ('"User-ID";"ISBN";"Book-Rating"\r\n"u";"i\\"";"8"\r\n', [("u", 'i"', "rating", 8, None)]),
    "Jester": (
        "1\t\t5\t\t0.219\n1\t\t7\t\t-9.281\n",
        [("1", "5", "rating", 0.219, None), ("1", "7", "rating", -9.281, None)],
    ),
    "RetailRocket": (
        f"timestamp,visitorid,event,itemid,transactionid\n{DAY}000,u,addtocart,i,\n{DAY}000,u,transaction,i,17\n",
        [("u", "i", "cart", 1, DAY), ("u", "i", "purchase", 1, DAY)],
    ),
    "Online Retail": (
        "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
        '1,i,"FRAME, 7""",6,3/20/2020 0:00,2.55,17850.0,UK\nC2,i,FRAME,-1,3/20/2020 0:01,2.55,17850.0,UK\n',
        [("17850", "i", "purchase", 6, DAY), ("17850", "i", "return", 1, DAY + 60)],
    ),
    "H&M": (
        "t_dat,customer_id,article_id,price,sales_channel_id\n2020-03-20,u,0663,0.05,2\n",
        [("u", "0663", "interaction", 1, DAY)],
    ),
    "Google Analytics": (
        f"event_timestamp,event_name,user_pseudo_id,item_id\n{DAY}000000,view_item,u,i\n",
        [("u", "i", "view", 1, DAY)],
    ),
    "Steam reviews": (
        "app_id,helpful,date,is_recommended,hours,user_id\ni,0,2020-03-20,true,36.3,u\nj,0,2020-03-20,false,1,u\n",
        [("u", "i", "rating", 1, DAY), ("u", "j", "rating", 0, DAY)],
    ),
    "play counts with no header": (
        "u\ti\t2137\nu\tj\t1099\nu\tk\t4\n",
        [("u", item, "interaction", count, None) for item, count in (("i", 2137), ("j", 1099), ("k", 4))],
    ),
    "a price is no rating": ("user,item,price\nu,i,4\n", [("u", "i", "interaction", 1, None)]),
    "date and time apart": ("user,item,date,time\nu,i,20.03.2020,00:01\n", [("u", "i", "interaction", 1, DAY + 60)]),
    "a rated purchase": (
        "user,item,event,rating\nu,i,Purchase,4\nu,j,view,\n",
        [("u", "i", "purchase", 1, None), ("u", "i", "rating", 4, None), ("u", "j", "view", 1, None)],
    ),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_is_read_as_it_is(read, name):
    content, events = EXPORTS[name]
    assert read(content) == events


def test_columns_and_weights_settle_a_file_with_no_header(read):
    steam = '151,"Fallout 4",purchase,1.0,0\n151,"Fallout 4",play,87.5,0\n'
    with pytest.raises(InputError, match=r"cannot tell which column is the user.*3: 'purchase'.*--columns user=1"):
        read(steam)
    columns = {"user": 1, "item": 2, "type": 3, "count": 4}
    with pytest.raises(InputError, match=r"line 2: unknown event type 'play'.*--weight"):
        read(steam, columns=columns)
    assert read(steam, columns=columns, weights={"play": 0.5})[1] == ("151", "Fallout 4", "play", 87.5, None)


def test_columns_override_names_and_can_leave_one_out(read):
    content = "Export\nuser,wer,was,rating,time\nx,u,i,4,soon\n"
    assert read(content, columns={"user": "WER", "item": "was", "time": ""}) == [("u", "i", "rating", 4, None)]


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ("user,item\n1,2\n", {"rating": "stars"}, "no column 'stars' for rating; its columns are 'user', 'item'"),
        ("user,item\n1,2\n", {"buyer": "user"}, "'buyer' is not one of"),
        ("user,item,rating,Rating\n1,2,3,4\n", {}, "columns 3 and 4 are both called"),
        ('{"user": 1, "item": [2, 3]}', {}, "item holds lists or objects"),
        ("1,2,3,5\n1,3,4,5\n", {}, "cannot tell what column 4 holds"),
        ("user,Up,Cars,Heat,Jaws\nann,1,,3,4\n", {}, "each row must be one event"),
    ],
)
def test_columns_that_stay_unclear_are_refused(read, content, columns, cause):
    with pytest.raises(InputError, match=cause):
        read(content, columns=columns)


def test_the_summary_says_how_the_file_was_read(saved):
    path = saved(f"Export\nStars;sku;Customer;note;date\n4;a;u;x;{DAY}\n3;b;u;y;2021-01-01\n")
    assert read_events(path).summary == (
        "file.csv (semicolons, data from line 3): user=Customer, item=sku, rating=Stars, time=date (not used: note); "
        "2 rows, 1 user, 2 items, scale 1 to 5, 2020-03-20 to 2021-01-01"
    )
