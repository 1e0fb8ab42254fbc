import unittest

import sample


class Double(unittest.TestCase):
    def test_double(self):
        print("result:", sample.double())
        self.assertEqual(sample.double(), 42)
