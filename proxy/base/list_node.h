// A link of a circular list that owns nothing and allocates nothing. A list is one more node, its head.
#pragma once

namespace ketamux::base {

class ListNode {
 public:
  ListNode() = default;
  ~ListNode() { unlink(); }
  ListNode(const ListNode&) = delete;
  ListNode& operator=(const ListNode&) = delete;

  [[nodiscard]] bool is_alone() const { return next_ == this; }
  [[nodiscard]] ListNode& next() const { return *next_; }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }
  // Leaves the list that it was on.
  void append_to(ListNode& head) {
    unlink();
    previous_ = head.previous_;
    next_ = &head;
    previous_->next_ = head.previous_ = this;
  }

 private:
  ListNode* previous_ = this;
  ListNode* next_ = this;
};

}  // namespace ketamux::base
