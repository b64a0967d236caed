import SwiftUI

@main
struct PantryApp: App {
    @State private var state = AppState()
    @State private var items = ItemStore()
    @State private var session = Session()
    @State private var preferences = Preferences()
    @State private var subscription = Subscription()

    var body: some Scene {
        WindowGroup {
            RootView()
                .environment(state)
                .environment(items)
                .environment(session)
                .environment(preferences)
                .environment(subscription)
                .tint(.green)
                .onOpenURL(perform: state.open)
        }
    }
}
